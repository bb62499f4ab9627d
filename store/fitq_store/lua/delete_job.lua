#!lua flags=allow-oom
local id = ARGV[1]
local absent = absence('job', id)
if absent then return { absent } end
if is_unfinished(id) then end_job(id, 'cancelled') end
remove_job(id, false)
return { 'ok' }
