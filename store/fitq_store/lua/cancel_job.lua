#!lua flags=allow-oom
local id = ARGV[1]
local absent = absence('job', id)
if absent then return { absent } end
if is_unfinished(id) then end_job(id, 'cancelled') end
return job_reply(id, true)
