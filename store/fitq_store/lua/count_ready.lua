#!lua flags=no-writes
return call('ZCOUNT', key('ready'), now, '+inf')
