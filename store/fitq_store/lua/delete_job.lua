#!lua flags=allow-oom
local owner, id = unpack(ARGV)
local absent = absence(owner, 'job', id)
if absent then return { absent } end
end_job(id, 'cancelled')
remove_job(id, false)
return { 'ok' }
