#!lua flags=allow-oom
-- A worker's hash maps each process that is ready to the step that it runs, or to ''.
local worker, pid = unpack(ARGV)
call('HSET', key('worker', worker), pid, '')
call('ZADD', key('ready'), now + LEASE, worker .. ':' .. pid)
