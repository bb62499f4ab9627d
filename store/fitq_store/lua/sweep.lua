#!lua flags=allow-oom
-- Recover what dead workers left, and remove what has expired. Returns whether more is waiting, and events.
local AT_ONCE = 200
local LOST_AFTER = 3000
local more = 0

local function due(index)
  local ids = call('ZRANGE', index, '-inf', now, 'BYSCORE', 'LIMIT', 0, AT_ONCE)
  if #ids == AT_ONCE then more = 1 end
  return ipairs(ids)
end

for _, id in due(key('deadlines')) do fail_if_overdue(id) end
for _, step in due(key('leases')) do
  -- An earlier step in this list may have ended its job.
  if call('EXISTS', key('step', step)) == 1 then requeue(step, true) end
end
for _, id in due(key('expiry', 'job')) do remove_job(id, true) end
for _, id in due(key('expiry', 'dataset')) do remove_dataset(id, true) end
call('ZREMRANGEBYSCORE', key('ready'), '-inf', now)

-- A waiting step that is older than the next message has lost its own: a worker died as it took it.
for _, queue in ipairs(QUEUES) do
  local following = call('LINDEX', key(queue), -1)
  local bound = following and '(' .. cjson.decode(following).headers.sequence or '+inf'
  for _, step in ipairs(call('ZRANGE', key('waiting', queue), bound, '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, AT_ONCE)) do
    local id, published = fields(key('step', step), 'job', 'published')
    if published + LOST_AFTER <= now then
      publish(step, 'RPUSH')
      table.insert(events, { 'republished', id })
    end
  end
end
return { more, events }
