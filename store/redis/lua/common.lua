-- Every script starts with this. layout.go describes the keys and values.
--
-- KEYS[1] is the start of the name of every key of one shard. No key has that
-- very name, so a cluster refuses a script whole while the shard's slot is
-- moving, rather than fail it halfway on a key that it did not declare.
local call, pack, peek, sub = redis.call, struct.pack, struct.unpack, string.sub
local base = KEYS[1]
local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- describe reads the fixed fields of a value. It raises an error on a short one.
local function describe(value)
  local written, again, rev, flags, due, ttl, headSize, queue = peek('>I6I6c8Bi8i8I4Bc0', value)
  if written ~= again then error('damaged') end
  if flags % 2 == 0 then due = written + due end
  return rev, headSize, queue, due, flags >= 2, ttl ~= 0 and written + ttl
end
