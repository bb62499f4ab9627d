local MOST_CRASHES = 3

-- Pairs of an action and a job, for the keeper to log.
local events = {}

local function set_status(id, status)
  local old, sequence, owner = fields(key('job', id), 'status', 'sequence', 'owner')
  if old then call('ZREM', key('jobs', owner, 'status', old), id) end
  call('ZADD', key('jobs', owner, 'status', status), sequence, id)
  call('HSET', key('job', id), 'status', status)
end

-- A removed fit's predictor stays while an unfinished job predicts from it.
local function free_result_if_unheld(id, blob)
  if call('EXISTS', key('job', id), key('holders', id)) == 0 then call('UNLINK', key('blob', blob)) end
end

-- A job ends once; `failure` is its error as JSON.
local function end_job(id, status, failure)
  local datasets, fit, fit_blob, retention, started, finished, done, webhook =
    fields(key('job', id), 'datasets', 'fit', 'fit_blob', 'retention', 'started', 'finished', 'done', 'webhook_status')
  if finished then return end
  set_status(id, status)
  call('HSET', key('job', id), 'finished', now)
  if failure then call('HSET', key('job', id), 'error', failure) end
  for _, step in ipairs(call('SMEMBERS', key('steps', id))) do remove_step(step) end
  keep_for('job', id, retention)
  call('ZREM', key('deadlines'), id)
  if done then call('UNLINK', key('blob', id, 'parts')) end
  for dataset in datasets:gmatch('%S+') do
    local inline, hidden = fields(key('dataset', dataset), 'inline', 'hidden')
    if hidden or not inline then release_dataset(dataset, id) end
  end
  if fit then
    call('SREM', key('holders', fit), id)
    free_result_if_unheld(fit, fit_blob)
  end
  if webhook then call('ZADD', key('webhooks'), now, id) end
  count(status)
  if started then observe('run', now - started) end
  call('PUBLISH', ENDED, id)
end

local function fail_job(id, code, detail)
  end_job(id, 'failed', cjson.encode({ code = code, detail = detail }))
  table.insert(events, { code, id })
end

local function fail_if_overdue(id)
  local started, limit = fields(key('job', id), 'started', 'time_limit')
  if not started or now <= started + limit then return false end
  fail_job(id, 'time_limit', 'the job ran past its time_limit of ' .. limit / 1000 .. ' s; raise it, or ask for less')
  return true
end

-- A step that its worker hands back in good order has not crashed.
local function requeue(step, crashed)
  local id = call('HGET', key('step', step), 'job')
  if crashed and call('HINCRBY', key('step', step), 'crashes', 1) >= MOST_CRASHES then
    return fail_job(id, 'worker_lost', 'its worker process died ' .. MOST_CRASHES .. ' times while running it, '
      .. 'most likely for lack of memory; fit a smaller model, or give the workers more memory')
  end
  call('ZREM', key('leases'), step)
  call('HDEL', key('step', step), 'holder')
  if step == id .. '/start' then set_status(id, 'queued') end
  publish(step, 'RPUSH')
  count('retries')
  table.insert(events, { crashed and 'requeued' or 'handed_back', id })
end

local function remove_job(id, expired)
  local owner, status, datasets, labels, result, idempotency =
    fields(key('job', id), 'owner', 'status', 'datasets', 'labels', 'result', 'idempotency')
  unlist('job', id, expired)
  call('ZREM', key('webhooks'), id)
  call('ZREM', key('jobs', owner, 'status', status), id)
  for label in labels:gmatch('%S+') do call('ZREM', key('jobs', owner, 'label', label), id) end
  local submission = key('idempotency', owner, idempotency)
  if call('GET', submission) == id then call('DEL', submission) end
  call('UNLINK', key('job', id))
  if result then free_result_if_unheld(id, result) end
  for dataset in datasets:gmatch('%S+') do release_dataset(dataset, id, expired) end
end

-- The reply for a key that already has a job, or nil.
local function earlier_submission(owner, idempotency, fingerprint)
  local id = idempotency ~= '' and call('GET', key('idempotency', owner, idempotency))
  if not id or absence(owner, 'job', id) then return nil end
  if call('HGET', key('job', id), 'fingerprint') ~= fingerprint then return { 'idempotency_conflict' } end
  return job_reply(id)
end
