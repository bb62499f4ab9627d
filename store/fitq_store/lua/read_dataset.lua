#!lua flags=no-writes
local owner, id = unpack(ARGV)
local absent = absence(owner, 'dataset', id)
return absent and { absent } or { 'ok', call('HGETALL', key('dataset', id)) }
