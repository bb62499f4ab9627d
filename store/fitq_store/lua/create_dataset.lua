#!lua
local owner, retention, id, about, pieces, last_piece = unpack(ARGV)
if call('EXISTS', key('dataset', id)) == 0 then
  if not is_staged(id, pieces - 1) then return { 'lapsed' } end
  store_dataset(owner, retention, false, id, about, pieces, last_piece)
end
return { 'ok', call('HGETALL', key('dataset', id)) }
