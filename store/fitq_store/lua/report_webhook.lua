#!lua flags=allow-oom
local id, attempt, status, outcome, wait = unpack(ARGV)
if call('HGET', key('job', id), 'webhook_attempts') ~= attempt then return end
call('HSET', key('job', id), 'webhook_status', status, 'webhook_outcome', outcome)
if status == 'pending' then call('ZADD', key('webhooks'), now + wait, id) else call('ZREM', key('webhooks'), id) end
