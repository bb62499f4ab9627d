#!lua flags=no-writes
-- An owner's records that are in every named index, newest first, from below a sequence number. It looks
-- at a bounded stretch and returns a bounded size, with where to go on.
local owner, kind, below, wanted, room = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
local STRETCH = 500

local indexes = { key(kind .. 's', owner) }
for place = 6, #ARGV do table.insert(indexes, key(kind .. 's', owner, ARGV[place])) end
table.sort(indexes, function(one, other) return call('ZCARD', one) < call('ZCARD', other) end)

local found = {}
local stretch = call('ZRANGE', indexes[1], '(' .. below, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, STRETCH)
for _, id in ipairs(stretch) do
  local matches = not absence(owner, kind, id)
  for _, index in ipairs(indexes) do matches = matches and call('ZSCORE', index, id) end
  if matches then
    if #found == wanted or room <= 0 then return { found, 0, below, 'full' } end
    table.insert(found, call('HGETALL', key(kind, id)))
    room = room - call('HSTRLEN', key(kind, id), kind == 'job' and 'spec' or 'about')
  end
  below = call('ZSCORE', indexes[1], id)
end
return { found, room, below, #stretch == STRETCH and 'unfinished' or 'last' }
