#!lua flags=allow-oom
-- Only the attempt that holds the step may end it, so a job can run twice but is written once.
local worker, pid, step, attempt, version, failure, blob, bytes, pieces, last_piece = unpack(ARGV)
local id, current = fields(key('step', step), 'job', 'attempt')

local outcome = 'refused'
if is_held_by(step, worker, pid) and current == attempt then
  if failure == '' then
    if not commit_blob(blob, pieces, last_piece) then return 'lapsed' end
    call('HSET', key('job', id), 'result', blob, 'bytes', bytes, 'pieces', pieces)
  end
  call('HSET', key('job', id), 'version', version)
  end_job(id, failure == '' and 'succeeded' or 'failed', failure ~= '' and failure)
  outcome = 'ok'
end
if call('HGET', key('worker', worker), pid) == step then call('HSET', key('worker', worker), pid, '') end
return outcome
