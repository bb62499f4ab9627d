#!lua flags=allow-oom
local owner, id = unpack(ARGV)
local absent = absence(owner, 'dataset', id)
if absent then return { absent } end
if call('HEXISTS', key('dataset', id), 'inline') == 1 then
  for _, job in ipairs(call('SMEMBERS', key('holders', id))) do
    if call('HEXISTS', key('job', job), 'finished') == 1 then call('SREM', key('holders', id), job) end
  end
end
remove_dataset(id, false)
return { 'ok' }
