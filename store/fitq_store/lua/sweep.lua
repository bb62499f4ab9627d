#!lua flags=allow-oom
-- Recover what dead workers left, and remove what has expired. Returns whether more is waiting.
local AT_ONCE = 200
local LOST_AFTER = 3000
local more = false

local function due(index)
  local ids = call('ZRANGE', index, '-inf', now, 'BYSCORE', 'LIMIT', 0, AT_ONCE)
  more = more or #ids == AT_ONCE
  return ipairs(ids)
end

for _, id in due(key('leases')) do
  if not fail_if_overdue(id) then requeue(id, true) end
end
for _, id in due(key('expiry', 'job')) do remove_job(id, true) end
for _, id in due(key('expiry', 'dataset')) do remove_dataset(id, true) end
call('ZREMRANGEBYSCORE', key('ready'), '-inf', now)

-- A queued job that is older than the next message has lost its own: a worker died as it took it.
local following = call('LINDEX', QUEUE, -1)
local bound = following and '(' .. cjson.decode(following).headers.sequence or '+inf'
local passed = call('ZRANGE', key('jobs', 'status', 'queued'), bound, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, AT_ONCE)
for _, id in ipairs(passed) do
  if call('HGET', key('job', id), 'published') + LOST_AFTER <= now then publish(id, 'RPUSH') end
end
return more
