#!lua flags=allow-oom
-- A batch's step has done its range up to `reached`. The rest goes to the back of the queue, cut up so that
-- every process can take a share. When nothing is left, the merge is queued.
local worker, pid, step, attempt, first, reached, last, total, is_slow, name, piece = unpack(ARGV)
local id = held_job(step, worker, pid, attempt)
set_idle(worker, pid, step)
if not id then return 'refused' end

call('HSET', key('blob', id, 'parts'), name, piece)
call('HSET', key('job', id), 'total', total)
remove_step(step)
if call('HINCRBY', key('job', id), 'done', reached - first) == tonumber(total) then add_step(id, 'merge', JOBS) end

-- Where one piece of work takes long, a process stays free for small jobs.
local lanes = call('ZCOUNT', key('ready'), now, '+inf') - is_slow
local left = last - reached
local shares = math.min(math.max(lanes - call('SCARD', key('steps', id)), 1), left)
for share = 1, shares do
  local from, to = math.floor(left * (share - 1) / shares), math.floor(left * share / shares)
  add_step(id, string.format('%d-%d', reached + from, reached + to), CHUNKS)
end
return 'ok'
