#!lua flags=allow-oom
-- Only the attempt that holds the step may end it, so a job can run twice but is written once.
-- The arguments end with the names and values of the pieces that were not staged.
local worker, pid, step, attempt, version, failure, blob, bytes, pieces, kept_pieces, staged = unpack(ARGV)
local id = held_job(step, worker, pid, attempt)
if id then
  if failure == '' then
    if not is_staged(blob, staged) then return 'lapsed' end
    commit_blob(blob, unpack(ARGV, 12))
    call('HSET', key('job', id), 'result', blob, 'bytes', bytes, 'pieces', pieces, 'kept_pieces', kept_pieces)
  end
  call('HSET', key('job', id), 'version', version)
  end_job(id, failure == '' and 'succeeded' or 'failed', failure ~= '' and failure)
end
set_idle(worker, pid, step)
return id and 'ok' or 'refused'
