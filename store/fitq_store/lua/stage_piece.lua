#!lua flags=allow-oom
-- A running job's result is saved even when Redis is at its cap.
local name, place, piece, seconds = unpack(ARGV)
-- If the reply to `finish` was lost, the pieces are already permanent and must stay so.
if call('TTL', name) == -1 then return end
call('HSET', name, place, piece)
call('EXPIRE', name, seconds)
