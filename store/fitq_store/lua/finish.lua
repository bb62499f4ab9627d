#!lua flags=allow-oom
-- Only the attempt that holds the job may end it, so a job can run twice but is written once.
local worker, pid, id, attempt, version, failure, blob, pieces, last_piece = unpack(ARGV)

local outcome = 'refused'
if is_held_by(id, worker, pid) and call('HGET', key('job', id), 'attempts') == attempt then
  if failure == '' then
    if not commit_blob(blob, pieces, last_piece) then return 'lapsed' end
    call('HSET', key('job', id), 'result', blob, 'pieces', pieces)
  end
  call('HSET', key('job', id), 'version', version)
  end_job(id, failure == '' and 'succeeded' or 'failed', failure ~= '' and failure)
  outcome = 'ok'
end
if call('HGET', key('worker', worker), pid) == id then call('HSET', key('worker', worker), pid, '') end
return outcome
