#!lua flags=allow-oom
local owner, id = unpack(ARGV)
local absent = absence(owner, 'job', id)
if absent then return { absent } end
renew_retention('job', id)
return { 'ok', call('HGETALL', key('job', id)) }
