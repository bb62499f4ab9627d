#!lua flags=allow-oom
local worker, pid, id = unpack(ARGV)

-- The process may already hold it, if the reply to its first claim was lost.
if not is_held_by(id, worker, pid) then
  if call('HGET', key('job', id), 'status') ~= 'queued' or fail_if_overdue(id) then return nil end
  if call('HGET', key('worker', worker), pid) == CONDEMNED then return publish(id, 'RPUSH') end
  set_status(id, 'running')
  call('HSET', key('job', id), 'holder', worker .. ':' .. pid)
  call('HSETNX', key('job', id), 'started', now)
  call('HINCRBY', key('job', id), 'attempts', 1)
  call('HSET', key('worker', worker), pid, id)
end
call('ZADD', key('leases'), now + LEASE, id)
local attempt, spec, dataset = fields(key('job', id), 'attempts', 'spec', 'dataset')
return { attempt, spec, dataset, call('HGET', key('dataset', dataset), 'pieces') }
