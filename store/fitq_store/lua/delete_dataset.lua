#!lua flags=allow-oom
local owner, id = unpack(ARGV)
local absent = absence(owner, 'dataset', id)
if absent then return { absent } end
remove_dataset(id, false)
return { 'ok' }
