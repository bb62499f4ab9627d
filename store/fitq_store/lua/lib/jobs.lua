local function set_status(id, status)
  local old, sequence = fields(key('job', id), 'status', 'sequence')
  if old then call('ZREM', key('jobs', 'status', old), id) end
  call('ZADD', key('jobs', 'status', status), sequence, id)
  call('HSET', key('job', id), 'status', status)
end

local function is_unfinished(id)
  local status = call('HGET', key('job', id), 'status')
  return status == 'queued' or status == 'running'
end

-- Celery's message (protocol 2) in Kombu's envelope. Workers pop from the right of the list.
local function publish(id, push)
  local sequence = call('HGET', key('job', id), 'sequence')
  call('HSET', key('job', id), 'published', now)
  call(push, QUEUE, cjson.encode({
    ['body'] = '[["' .. id .. '"], {}, {}]',
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    ['headers'] = { lang = 'py', task = TASK, id = id .. '.' .. now, sequence = sequence },
    ['properties'] = { delivery_tag = id .. '.' .. now, delivery_info = { exchange = '', routing_key = QUEUE } },
  }))
end

local function end_job(id, status, failure)
  local dataset, retention = fields(key('job', id), 'dataset', 'retention')
  set_status(id, status)
  call('HSET', key('job', id), 'finished', now)
  if failure then call('HSET', key('job', id), 'error', failure) end
  call('ZREM', key('leases'), id)
  keep_for('job', id, retention)
  if call('HEXISTS', key('dataset', dataset), 'inline') == 0 then release_dataset(dataset, id) end
  call('PUBLISH', ENDED, id)
end

local function fail_if_overdue(id)
  local started, limit = fields(key('job', id), 'started', 'time_limit')
  if not started or now <= started + limit then return false end
  end_job(id, 'failed', cjson.encode({
    code = 'time_limit',
    detail = 'the job ran past its time_limit of ' .. limit / 1000 .. ' s; raise it, or fit a smaller model',
  }))
  return true
end

local function requeue(id, crashed)
  if crashed and call('HINCRBY', key('job', id), 'crashes', 1) >= MOST_CRASHES then
    return end_job(id, 'failed', cjson.encode({
      code = 'worker_lost',
      detail = 'its worker process died ' .. MOST_CRASHES .. ' times while running it, most likely for lack '
        .. 'of memory; fit a smaller model, or give the workers more memory',
    }))
  end
  call('ZREM', key('leases'), id)
  set_status(id, 'queued')
  publish(id, 'RPUSH')
end

local function is_held_by(id, worker, pid)
  local status, holder = fields(key('job', id), 'status', 'holder')
  return status == 'running' and holder == worker .. ':' .. pid
end

local function remove_job(id, expired)
  local status, dataset, labels, result, idempotency =
    fields(key('job', id), 'status', 'dataset', 'labels', 'result', 'idempotency')
  call('ZREM', key('jobs'), id)
  call('ZREM', key('jobs', 'status', status), id)
  for label in labels:gmatch('%S+') do call('ZREM', key('jobs', 'label', label), id) end
  if result then call('UNLINK', key('blob', result)) end
  if call('GET', key('idempotency', idempotency)) == id then call('DEL', key('idempotency', idempotency)) end
  call('UNLINK', key('job', id))
  leave_marker('job', id, expired)
  release_dataset(dataset, id, expired)
end

-- The reply for a key that already has a job, or nil.
local function earlier_submission(idempotency, fingerprint)
  local id = idempotency ~= '' and call('GET', key('idempotency', idempotency))
  if not id or absence('job', id) then return nil end
  if call('HGET', key('job', id), 'fingerprint') ~= fingerprint then return { 'idempotency_conflict' } end
  return job_reply(id, true)
end
