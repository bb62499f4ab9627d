#!lua flags=allow-oom
-- Pieces that still have an expiry were never committed; a refused upload should not fill the store.
if call('TTL', ARGV[1]) >= 0 then call('UNLINK', ARGV[1]) end
