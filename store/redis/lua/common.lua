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

-- head returns a record's value up to its body, or false if it is absent. It
-- leaves the reporting of damage to the client, which has the checksum.
local function head(id)
  local key = base .. 'r:' .. id
  local value = redis.pcall('GETRANGE', key, '0', '511')
  if type(value) ~= 'string' then return '' end
  if value == '' then return call('EXISTS', key) == 1 and '' end
  local ok, _, size = pcall(describe, value)
  if not ok then return '' end
  if size > #value then return call('GETRANGE', key, '0', size - 1) end
  return sub(value, 1, size)
end

-- stale reports whether a member of an index no longer stands for its record.
local function stale(index, member, value)
  if not value then return true end
  local ok, _, _, queue, due, keyed = pcall(describe, value)
  if not ok then return false end
  if index == 'keys' then return not keyed end
  return index ~= 'q:' .. queue or due ~= peek('>I6', member)
end

-- force writes a small key even when the server is out of memory, which Redis
-- allows a script once it has run any write command.
local function force(key, ...)
  call('DEL', key)
  call('SET', key, ...)
end

