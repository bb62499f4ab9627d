#!lua flags=allow-oom
-- A piece of a batch's plan or of a chunk. It goes when the job ends.
local worker, pid, step, attempt, name, piece = unpack(ARGV)
local id = held_job(step, worker, pid, attempt)
if id then call('HSET', key('blob', id, 'parts'), name, piece) end
