-- Returns the time, then a head or 0 for each of ARGV[2..]. They are members of
-- the index ARGV[1], which loses the stale ones, or else plain ids.
local index, reply = ARGV[1], {now}
for i = 2, #ARGV do
  local value = head(sub(ARGV[i], -48))
  if index ~= '' and stale(index, ARGV[i], value) then
    value = false
    call('ZREM', base .. index, ARGV[i])
  end
  reply[i] = value or 0
end
return reply
