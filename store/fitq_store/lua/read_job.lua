#!lua flags=no-writes
local owner, id = unpack(ARGV)
local absent = absence(owner, 'job', id)
return absent and { absent } or job_reply(id)
