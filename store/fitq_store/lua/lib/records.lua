-- Put before every script. All times are Redis's own, in milliseconds, so no two clocks need agree.
local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local LEASE = 5000
local MOST_CRASHES = 3
local GONE_FOR = 30 * 86400
local CONDEMNED = '!'

local function key(...)
  return 'fitq:' .. table.concat({ ... }, ':')
end

local function fields(name, ...)
  return unpack(call('HMGET', name, ...))
end

-- Why a job or dataset cannot be shown, or nil. Its time may be up before the sweep removes it.
local function absence(kind, id)
  local created, expires, hidden = fields(key(kind, id), 'created', 'expires', 'hidden')
  if created and not hidden then
    return expires and tonumber(expires) <= now and 'expired' or nil
  end
  return call('EXISTS', key('gone', kind, id)) == 1 and 'expired' or 'not_found'
end

-- An empty retention is for ever.
local function keep_for(kind, id, retention)
  if retention ~= '' then
    call('HSET', key(kind, id), 'expires', now + retention)
    call('ZADD', key('expiry', kind), now + retention, id)
  end
end

local function leave_marker(kind, id, expired)
  call('ZREM', key('expiry', kind), id)
  if expired then call('SET', key('gone', kind, id), '', 'EX', GONE_FOR) end
end

-- All pieces but the last were staged under a short expiry. False if they have lapsed.
local function commit_blob(name, pieces, last_piece)
  if call('HLEN', key('blob', name)) ~= pieces - 1 then return false end
  call('HSET', key('blob', name), pieces - 1, last_piece)
  call('PERSIST', key('blob', name))
  return true
end

local function job_reply(id, with_result)
  local blob = with_result and call('HGET', key('job', id), 'result')
  return { 'ok', call('HGETALL', key('job', id)), blob and call('HGET', key('blob', blob), 0) or '' }
end
