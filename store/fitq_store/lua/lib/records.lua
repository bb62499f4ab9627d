-- Put before every script. All times are Redis's own, in milliseconds, so no two clocks need agree.
local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local GONE_FOR = 30 * 86400

local function key(...)
  return 'fitq:' .. table.concat({ ... }, ':')
end

local stored_format = call('GET', key('format'))
if stored_format and tonumber(stored_format) > FORMAT then
  return redis.error_reply(NEWER_FORMAT .. ' ' .. stored_format)
end

local function fields(name, ...)
  return unpack(call('HMGET', name, ...))
end

-- The place of a new record in listings and in the queue.
local function next_sequence()
  if not stored_format then call('SET', key('format'), FORMAT) end
  return call('INCR', key('sequence'))
end

-- Why a job or dataset cannot be shown to this owner, or nil. Its time may be up before the sweep removes it.
local function absence(owner, kind, id)
  local belongs_to, expires, hidden = fields(key(kind, id), 'owner', 'expires', 'hidden')
  if belongs_to == owner and not hidden then
    return expires and tonumber(expires) <= now and 'expired' or nil
  end
  return call('GET', key('gone', kind, id)) == owner and 'expired' or 'not_found'
end

-- An empty retention is for ever.
local function keep_for(kind, id, retention)
  if retention ~= '' then
    call('HSET', key(kind, id), 'expires', now + retention)
    call('ZADD', key('expiry', kind), now + retention, id)
  end
end

local function renew_retention(kind, id)
  local retention, expires = fields(key(kind, id), 'retention', 'expires')
  if expires then keep_for(kind, id, retention) end
end

local function unlist(kind, id, expired)
  local owner = call('HGET', key(kind, id), 'owner')
  call('ZREM', key(kind .. 's', owner), id)
  call('ZREM', key('expiry', kind), id)
  if expired then call('SET', key('gone', kind, id), owner, 'EX', GONE_FOR) end
end

-- A large value's first pieces are staged under a short expiry, and may have lapsed.
local function is_staged(name, pieces)
  return call('HLEN', key('blob', name)) == tonumber(pieces)
end

local function commit_blob(name, ...)
  call('HSET', key('blob', name), ...)
  call('PERSIST', key('blob', name))
end

local function job_reply(id)
  local blob = call('HGET', key('job', id), 'result')
  return { 'ok', call('HGETALL', key('job', id)), blob and call('HGET', key('blob', blob), 0) or '' }
end

local function count(name, amount)
  call('HINCRBY', key('metrics'), name, amount or 1)
end

-- A histogram whose bounds are the powers of 4.
local function observe(name, milliseconds)
  local bound = 1
  while bound < milliseconds do bound = bound * 4 end
  count(name .. ':' .. bound)
  count(name .. ':sum', math.max(milliseconds, 0))
end
