#!lua flags=no-writes
local measures = call('HGETALL', key('metrics'))
local function add(name, value)
  table.insert(measures, name)
  table.insert(measures, value)
end
add('queued', call('ZCARD', key('waiting', JOBS)))
add('running', call('ZCARD', key('leases')))
add('workers', call('ZCOUNT', key('ready'), now, '+inf'))
return measures
