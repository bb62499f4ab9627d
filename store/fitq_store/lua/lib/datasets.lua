-- A dataset's bytes stay while a job holds it: an upload until the job ends, an inline table until it goes.
local function store_dataset(owner, retention, inline, id, about, pieces, last_piece)
  commit_blob(id, pieces - 1, last_piece)
  call('HSET', key('dataset', id), 'id', id, 'owner', owner, 'created', now, 'about', about, 'pieces', pieces,
    'retention', retention)
  if inline then
    call('HSET', key('dataset', id), 'inline', 1)
  else
    call('ZADD', key('datasets', owner), next_sequence(), id)
    keep_for('dataset', id, retention)
  end
end

local function free_if_unheld(id)
  if call('EXISTS', key('holders', id)) == 0 then call('UNLINK', key('dataset', id), key('blob', id)) end
end

local function remove_dataset(id, expired)
  call('HSET', key('dataset', id), 'hidden', 1)
  unlist('dataset', id, expired)
  free_if_unheld(id)
end

local function release_dataset(id, job, expired)
  if call('SREM', key('holders', id), job) == 0 then return end
  local hidden, inline = fields(key('dataset', id), 'hidden', 'inline')
  if hidden then
    free_if_unheld(id)
  elseif inline and call('EXISTS', key('holders', id)) == 0 then
    remove_dataset(id, expired)
  end
end
