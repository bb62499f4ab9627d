#!lua
-- The record, its message and any inline table, in one step.
local owner, id, spec, dataset, retention, time_limit, labels, version, idempotency, fingerprint, most_queued,
  about, pieces, last_piece = unpack(ARGV)

if call('EXISTS', key('job', id)) == 1 then return job_reply(id) end
local earlier = earlier_submission(owner, idempotency, fingerprint)
if earlier then return earlier end
if call('ZCARD', key('waiting', JOBS)) >= tonumber(most_queued) then return { 'queue_full' } end

if about then
  if not store_dataset(owner, dataset, about, '', pieces, last_piece, true) then return { 'lapsed' } end
else
  local absent = absence(owner, 'dataset', dataset)
  if absent then return { absent } end
  keep_for('dataset', dataset, call('HGET', key('dataset', dataset), 'retention'))
end
call('SADD', key('holders', dataset), id)

local sequence = next_sequence()
call('HSET', key('job', id), 'id', id, 'owner', owner, 'sequence', sequence, 'created', now, 'attempts', 0,
  'spec', spec, 'dataset', dataset, 'retention', retention, 'time_limit', time_limit, 'labels', labels,
  'version', version, 'idempotency', idempotency, 'fingerprint', fingerprint)
call('ZADD', key('jobs', owner), sequence, id)
for label in labels:gmatch('%S+') do call('ZADD', key('jobs', owner, 'label', label), sequence, id) end
if idempotency ~= '' then call('SET', key('idempotency', owner, idempotency), id) end
set_status(id, 'queued')
add_step(id, 'start', JOBS)
count('accepted')
return job_reply(id)
