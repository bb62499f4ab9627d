#!lua flags=no-writes
return earlier_submission(unpack(ARGV))
