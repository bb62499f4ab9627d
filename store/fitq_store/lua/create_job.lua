#!lua
-- The record, its message and any inline tables, in one step. Each table is its id, description, number of
-- pieces and last piece.
local owner, id, task, total, spec, datasets, fit, retention, time_limit, labels, version, idempotency, fingerprint,
  most_queued, has_webhook = unpack(ARGV)
local FIRST_TABLE = 16

if call('EXISTS', key('job', id)) == 1 then return job_reply(id) end
local earlier = earlier_submission(owner, idempotency, fingerprint)
if earlier then return earlier end
if call('ZCARD', key('waiting', JOBS)) >= tonumber(most_queued) then return { 'queue_full' } end

local inline = {}
for place = FIRST_TABLE, #ARGV, 4 do
  inline[ARGV[place]] = place
  if not is_staged(ARGV[place], ARGV[place + 2] - 1) then return { 'lapsed' } end
end
for dataset in datasets:gmatch('%S+') do
  local absent = not inline[dataset] and absence(owner, 'dataset', dataset)
  if absent then return { absent, 'dataset', dataset } end
end
if fit ~= '' then
  local absent = absence(owner, 'job', fit)
  if absent then return { absent, 'job', fit } end
  renew_retention('job', fit)
  call('SADD', key('holders', fit), id)
  call('HSET', key('job', id), 'fit', fit, 'fit_blob', call('HGET', key('job', fit), 'result'))
end
for dataset in datasets:gmatch('%S+') do
  if inline[dataset] then
    store_dataset(owner, '', true, unpack(ARGV, inline[dataset], inline[dataset] + 3))
  else
    renew_retention('dataset', dataset)
  end
  call('SADD', key('holders', dataset), id)
end

local sequence = next_sequence()
call('HSET', key('job', id), 'id', id, 'owner', owner, 'sequence', sequence, 'created', now, 'attempts', 0,
  'task', task, 'total', total, 'spec', spec, 'datasets', datasets, 'retention', retention, 'time_limit', time_limit,
  'labels', labels, 'version', version, 'idempotency', idempotency, 'fingerprint', fingerprint)
call('ZADD', key('jobs', owner), sequence, id)
for label in labels:gmatch('%S+') do call('ZADD', key('jobs', owner, 'label', label), sequence, id) end
if idempotency ~= '' then call('SET', key('idempotency', owner, idempotency), id) end
if has_webhook == '1' then call('HSET', key('job', id), 'webhook_status', 'pending') end
set_status(id, 'queued')
add_step(id, 'start', JOBS)
count('accepted')
return job_reply(id)
