-- Runs a batch of reads and conditional writes. KEYS[i], from 2, is a record.
-- ARGV[1] is two switches, then a kind and an expected revision for each record.
-- ARGV[i] is its new value, less the time. After them may come one large body.
-- The reply is the time, then for each record 1 (applied), 0 (absent), its
-- value or an error, and then the large body if that was asked for.
local GET, KEEP, DELETE = 0, 2, 3
local NONE = '\0\0\0\0\0\0\0\0' -- no revision, and also no body
local control, n = ARGV[1], #KEYS
local fence, large = peek('BB', control)
local stamp = pack('>I6I6', now, now)

-- A command costs far more than its arguments, so changes to an index are gathered.
local added, removed, written = {}, {}, {}

local function stage(changes, index, member)
  local list = changes[index]
  if not list then
    list = {}
    changes[index] = list
  end
  if changes == added then list[#list + 1] = '0' end
  list[#list + 1] = member
end

local function flush()
  for index, list in pairs(removed) do call('ZREM', base .. index, unpack(list)) end
  for index, list in pairs(added) do call('ZADD', base .. index, unpack(list)) end
end

local function entries(changes, key, queue, due, keyed, expires, staysKeyed)
  if queue == '' and not keyed then return end
  local id = sub(key, -48)
  if queue ~= '' then
    local index, member = 'q:' .. queue, pack('>I6', due) .. id
    stage(changes, index, member)
    if expires then stage(changes, 'expiry', pack('>I6Bc0', expires, #index, index) .. member) end
  end
  if keyed and not staysKeyed then stage(changes, 'keys', id) end
  if keyed and expires then stage(changes, 'expiry', pack('>I6', expires) .. '\4keys' .. id) end
end

-- Redis drops a key once its time is past, and a record ends when its time has come.
local deadlines = {}
local function deadline(expires)
  deadlines[expires] = deadlines[expires] or string.format('%d', expires - 1)
  return deadlines[expires]
end

local function set(key, value, expires)
  if expires then return redis.pcall('SET', key, value, 'PXAT', deadline(expires)) end
  return redis.pcall('SET', key, value)
end

local function bodyKey(key) return base .. 'b:' .. sub(key, -48) end

local function swap(key, old, kind, expect, new)
  local ok, rev, oldSize, oldQueue, oldDue, oldKeyed, oldExpires
  if old then
    ok, rev, oldSize, oldQueue, oldDue, oldKeyed, oldExpires = pcall(describe, old)
    if not ok or rev ~= expect then return old end
  elseif expect ~= NONE then
    return 0
  end
  if written[key] ~= nil then
    flush()
    added, removed = {}, {}
  end

  -- Only a script's first write can be refused, for want of memory or on a
  -- replica. So once the record is written, all that belongs with it follows.
  local result, _, size, queue, due, keyed, expires
  if kind == DELETE then
    new, result = false, redis.pcall('DEL', key)
  else
    new = stamp .. new
    _, size, queue, due, keyed, expires = describe(new)
    if kind == KEEP and old then new = sub(new, 1, size) .. sub(old, oldSize + 1) end
    result = set(key, new, expires)
  end
  if type(result) == 'table' and result.err then return result end
  written[key] = new

  if ARGV[n + 1] then
    set(bodyKey(key), ARGV[n + 1], expires)
  elseif old and #old == oldSize + 8 and sub(old, -8) ~= NONE then
    if kind ~= KEEP then
      call('UNLINK', bodyKey(key))
    elseif expires then
      call('PEXPIREAT', bodyKey(key), deadline(expires))
    else
      call('PERSIST', bodyKey(key))
    end
  end
  if old then entries(removed, key, oldQueue, oldDue, oldKeyed, oldExpires, keyed) end
  if new then entries(added, key, queue, due, keyed, expires, oldKeyed) end
  return 1
end

local reply = call('MGET', unpack(KEYS))
reply[1] = now

-- MGET takes a key of another type for an absent one.
local missing = {}
for i = 2, n do
  if not reply[i] then missing[#missing + 1] = KEYS[i] end
end
if #missing > 0 and call('EXISTS', unpack(missing)) > 0 then
  for i = 2, n do reply[i] = reply[i] or call('EXISTS', KEYS[i]) == 1 and '' end
end

for i = 2, n do
  local key = KEYS[i]
  local kind, expect = peek('Bc8', control, 9 * i - 15)
  local old = written[key]
  if old == nil then old = reply[i] end
  reply[i] = kind == GET and (old or 0) or swap(key, old, kind, expect, ARGV[i])
end
flush()

if large == 1 and type(reply[2]) == 'string' then reply[3] = redis.pcall('GET', bodyKey(KEYS[2])) or '' end

-- WAIT covers only what this connection wrote, and what was read above may be
-- another's write that no replica has yet.
if fence == 1 and next(written) == nil then force(base .. 'fence', '', 'PX', '1000') end
return reply
