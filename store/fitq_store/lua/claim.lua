#!lua flags=allow-oom
local worker, pid, step = unpack(ARGV)
local id, queue, holder = fields(key('step', step), 'job', 'queue', 'holder')

-- The process may already hold it, if the reply to its first claim was lost.
if not is_held_by(step, worker, pid) then
  if not id or holder or fail_if_overdue(id) then return nil end
  if call('HGET', key('worker', worker), pid) == CONDEMNED then return publish(step, 'RPUSH') end
  call('ZREM', key('waiting', queue), step)
  call('HSET', key('step', step), 'holder', worker .. ':' .. pid)
  call('HSET', key('worker', worker), pid, step)
  local attempt = call('HINCRBY', key('step', step), 'attempt', 1)
  call('HSET', key('job', id), 'attempts', math.max(attempt, call('HGET', key('job', id), 'attempts')))
  set_status(id, 'running')
  if call('HSETNX', key('job', id), 'started', now) == 1 then
    call('ZADD', key('deadlines'), now + call('HGET', key('job', id), 'time_limit') + 1, id)
    observe('wait', now - call('HGET', key('job', id), 'created'))
  end
end
call('ZADD', key('leases'), now + LEASE, step)
local spec, fit_blob, datasets = fields(key('job', id), 'spec', 'fit_blob', 'datasets')
-- A small table comes along, since fetching it would take as long as fitting it.
local SMALL_BYTES, dataset = 16384, datasets:match('%S+')
local is_small = call('HSTRLEN', key('blob', dataset), 0) < SMALL_BYTES
local piece = is_small and call('HGET', key('blob', dataset), 0)
return { id, call('HGET', key('step', step), 'attempt'), spec, fit_blob or '', dataset, piece or '' }
