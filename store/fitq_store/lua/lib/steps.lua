-- A step is the part of a job that one process runs at a time. It waits in a queue or is held under a lease.
local LEASE = 5000
-- Stands for a process's step from when it is marked to be killed.
local CONDEMNED = '!'

-- Celery's message (protocol 2) in Kombu's envelope. Workers pop from the right of the list.
local function publish(step, push)
  local queue, sequence = fields(key('step', step), 'queue', 'sequence')
  local tag = step .. '.' .. now
  call('HSET', key('step', step), 'published', now)
  call('ZADD', key('waiting', queue), sequence, step)
  call(push, key(queue), cjson.encode({
    ['body'] = '[["' .. step .. '"], {}, {}]',
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    ['headers'] = { lang = 'py', task = TASK, id = tag, sequence = sequence },
    ['properties'] = { delivery_tag = tag, delivery_info = { exchange = '', routing_key = key(queue) } },
  }))
end

local function add_step(id, name, queue)
  local step = id .. '/' .. name
  call('HSET', key('step', step), 'job', id, 'queue', queue, 'sequence', next_sequence())
  call('SADD', key('steps', id), step)
  publish(step, 'LPUSH')
  return step
end

local function remove_step(step)
  local id, queue = fields(key('step', step), 'job', 'queue')
  call('ZREM', key('waiting', queue), step)
  call('ZREM', key('leases'), step)
  call('SREM', key('steps', id), step)
  call('DEL', key('step', step))
end

local function is_held_by(step, worker, pid)
  return call('HGET', key('step', step), 'holder') == worker .. ':' .. pid
end

-- The step's job, if this attempt still holds the step.
local function held_job(step, worker, pid, attempt)
  local id, holder, current = fields(key('step', step), 'job', 'holder', 'attempt')
  return holder == worker .. ':' .. pid and current == attempt and id
end

local function set_idle(worker, pid, step)
  if call('HGET', key('worker', worker), pid) == step then call('HSET', key('worker', worker), pid, '') end
end
