#!lua
local owner, id, retention, about, pieces, last_piece = unpack(ARGV)
if call('EXISTS', key('dataset', id)) == 0 and not store_dataset(owner, id, about, retention, pieces, last_piece) then
  return { 'lapsed' }
end
return { 'ok', call('HGETALL', key('dataset', id)) }
