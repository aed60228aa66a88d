-- Removes up to ARGV[1] index entries of expired records, and counts them. A
-- record may have been written anew since, and then keeps the entries it needs.
local notes = call('ZRANGE', KEYS[2], '-', '(' .. pack('>I6', now), 'BYLEX', 'LIMIT', '0', ARGV[1])
local handled = 0
for _, note in ipairs(notes) do
  local expired, index, at = peek('>I6Bc0', note)
  local member = sub(note, at)
  local value = head(sub(member, -48))
  local ok, _, _, _, _, _, expires = pcall(describe, value)
  if not ok or expires ~= expired then
    if stale(index, member, value) then call('ZREM', base .. index, member) end
    call('ZREM', KEYS[2], note)
    handled = handled + 1
  end
end
return handled
