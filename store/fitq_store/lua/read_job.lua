#!lua flags=no-writes
local id = ARGV[1]
local absent = absence('job', id)
return absent and { absent } or job_reply(id, true)
