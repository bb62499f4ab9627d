#!lua flags=allow-oom
local id = ARGV[1]
local absent = absence('dataset', id)
if absent then return { absent } end
remove_dataset(id, false)
return { 'ok' }
