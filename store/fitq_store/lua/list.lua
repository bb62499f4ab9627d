#!lua flags=no-writes
-- Records that are in every named index, newest first, from below a sequence number. It looks at a
-- bounded stretch, and says where to go on if that did not fill the page.
local kind, below, wanted = ARGV[1], ARGV[2], tonumber(ARGV[3])
local STRETCH = 500

local indexes = { key(kind .. 's') }
for place = 4, #ARGV do table.insert(indexes, key(kind .. 's', ARGV[place])) end
table.sort(indexes, function(one, other) return call('ZCARD', one) < call('ZCARD', other) end)

local found = {}
local stretch = call('ZRANGE', indexes[1], '(' .. below, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, STRETCH)
for _, id in ipairs(stretch) do
  local matches = not absence(kind, id)
  for _, index in ipairs(indexes) do matches = matches and call('ZSCORE', index, id) end
  if matches then table.insert(found, { call('ZSCORE', indexes[1], id), call('HGETALL', key(kind, id)) }) end
  if #found == wanted then return { found, '' } end
end
return { found, #stretch == STRETCH and call('ZSCORE', indexes[1], stretch[STRETCH]) or '' }
