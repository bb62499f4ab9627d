#!lua flags=allow-oom
local owner, id = unpack(ARGV)
local absent = absence(owner, 'job', id)
if absent then return { absent } end
end_job(id, 'cancelled')
return job_reply(id)
