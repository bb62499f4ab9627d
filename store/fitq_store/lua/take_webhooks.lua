#!lua flags=allow-oom
-- Ended jobs whose webhook is due. Each comes due again unless its attempt is reported in time.
local most, hold = unpack(ARGV)
local jobs = {}
for _, id in ipairs(call('ZRANGE', key('webhooks'), '-inf', now, 'BYSCORE', 'LIMIT', 0, most)) do
  call('ZADD', key('webhooks'), now + hold, id)
  call('HINCRBY', key('job', id), 'webhook_attempts', 1)
  table.insert(jobs, call('HGETALL', key('job', id)))
end
return jobs
