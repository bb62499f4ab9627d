#!lua flags=no-writes
local id = ARGV[1]
local absent = absence('dataset', id)
return absent and { absent } or { 'ok', call('HGETALL', key('dataset', id)) }
