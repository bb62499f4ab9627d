#!lua flags=allow-oom
-- A worker's heartbeat. Returns the processes to kill, those known to be ready, and events.
local worker, leaving = ARGV[1], ARGV[2] == '1'
local processes = key('worker', worker)
local FORGOTTEN_AFTER = 3600

local alive = {}
for _, pid in ipairs(cjson.decode(ARGV[3])) do alive[pid] = true end
-- Redis may have forgotten them, after a long outage or a restart without persistence.
for _, pid in ipairs(cjson.decode(ARGV[4])) do call('HSETNX', processes, pid, '') end

local doomed, ready = {}, {}
for _, pid in ipairs(call('HKEYS', processes)) do
  local step = call('HGET', processes, pid)
  local holds = is_held_by(step, worker, pid) and not fail_if_overdue(call('HGET', key('step', step), 'job'))
  if holds and (leaving or not alive[pid]) then
    requeue(step, not leaving)
    holds = false
  end
  if holds then call('ZADD', key('leases'), now + LEASE, step) end

  if not alive[pid] then
    call('HDEL', processes, pid)
  elseif not holds and (step ~= '' or leaving) then
    -- Until it dies it may claim nothing, or the kill could hit another job.
    call('HSET', processes, pid, CONDEMNED)
    if step ~= '' then table.insert(doomed, pid) end
  end
  if alive[pid] and not leaving and (holds or step == '') then
    call('ZADD', key('ready'), now + LEASE, worker .. ':' .. pid)
    table.insert(ready, pid)
  else
    call('ZREM', key('ready'), worker .. ':' .. pid)
  end
end
call('EXPIRE', processes, FORGOTTEN_AFTER)
return { doomed, ready, events }
