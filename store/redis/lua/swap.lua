-- Runs a batch of reads and conditional writes. KEYS[i], from 2, is a record.
-- ARGV[1] is two switches, then a kind and an expected revision for each record.
-- ARGV[i] is its new value, less the time. After them may come the name of the
-- key that holds one large body, which would be slow to pass through a script.
-- The reply is the time, then for each record 1 (applied), 0 (absent), its
-- value or an error, and then the large body if that was asked for.
--
-- Every run builds this script's functions and tables anew, so it has few.
local KEYS, ARGV, try = KEYS, ARGV, redis.pcall
local GET, KEEP, DELETE = 0, 2, 3
local NONE = '\0\0\0\0\0\0\0\0' -- no revision, and also no body
local control, n = ARGV[1], #KEYS
local body = ARGV[n + 1]
local fence, large = peek('BB', control)
local reply, stamp, wrote = {now, 0}, pack('>I6I6', now, now), false

-- A command costs far more than its arguments, so the changes to an index are
-- gathered into one. The client lets a batch write a record only once.
local removals, additions = {}, {}

local function stage(commands, add, index, member)
  local command = commands[index]
  if not command then
    commands[index] = add and {'ZADD', base .. index, '0', member} or {'ZREM', base .. index, member}
  elseif add then
    local size = #command
    command[size + 1], command[size + 2] = '0', member
  else
    command[#command + 1] = member
  end
end

local function entries(commands, add, id, queue, due, keyed, expires, staysKeyed)
  if queue ~= '' then
    local index, member = 'q:' .. queue, pack('>I6', due) .. id
    stage(commands, add, index, member)
    if expires then stage(commands, add, 'expiry', pack('>I6Bc0', expires, #index, index) .. member) end
  end
  if keyed and not staysKeyed then stage(commands, add, 'keys', id) end
  if keyed and expires then stage(commands, add, 'expiry', pack('>I6', expires) .. '\4keys' .. id) end
end

local lastExpires, deadline
for i = 2, n do
  local key = KEYS[i]
  local kind, expect = peek('Bc8', control, 9 * i - 15)
  local old = try('GET', key)
  local matches, rev, oldSize, oldQueue, oldDue, oldKeyed, oldExpires = kind ~= GET and (expect == NONE) == (not old)
  if matches and old then
    matches, rev, oldSize, oldQueue, oldDue, oldKeyed, oldExpires = pcall(describe, old)
    matches = matches and rev == expect
  end
  reply[i] = old or 0

  if matches and body and call('EXISTS', body) == 0 then
    reply[i] = {err = 'the body did not arrive'}
  elseif matches then
    local result, new, _, size, queue, due, keyed, expires
    if kind == DELETE then
      result = try('DEL', key)
    else
      new = stamp .. ARGV[i]
      _, size, queue, due, keyed, expires = describe(new)
      if kind == KEEP and old then new = sub(new, 1, size) .. sub(old, oldSize + 1) end
      -- Redis drops a key once its time is past, and a record ends when its time has come.
      if expires and expires ~= lastExpires then lastExpires, deadline = expires, string.format('%d', expires - 1) end
      result = expires and try('SET', key, new, 'PXAT', deadline) or try('SET', key, new)
    end

    -- Only a script's first write can be refused, for want of memory or on a
    -- replica. So once the record is written, all that belongs with it follows.
    if type(result) == 'table' and result.err then
      reply[i] = result
    else
      reply[i], wrote = 1, true
      local id = sub(key, -48)
      if body or old and #old == oldSize + 8 and sub(old, -8) ~= NONE then
        local bodyKey = base .. 'b:' .. id
        if body then call('RENAME', body, bodyKey) end
        if not body and kind ~= KEEP then
          call('UNLINK', bodyKey)
        elseif expires then
          call('PEXPIREAT', bodyKey, string.format('%d', expires + 1000)) -- Redis could drop it a moment before the record
        else
          call('PERSIST', bodyKey)
        end
      end
      if old then entries(removals, false, id, oldQueue, oldDue, oldKeyed, oldExpires, keyed) end
      if new then entries(additions, true, id, queue, due, keyed, expires, oldKeyed) end
    end
  end
end
for _, command in pairs(removals) do call(unpack(command)) end
for _, command in pairs(additions) do call(unpack(command)) end
if body and not wrote then try('UNLINK', body) end

if large == 1 and type(reply[2]) == 'string' then reply[3] = try('GET', base .. 'b:' .. sub(KEYS[2], -48)) or '' end

-- WAIT covers only what this connection wrote, and what was read above may be
-- another's write that no replica has yet. The DEL lets the SET past a full memory.
if fence == 1 and not wrote then
  call('DEL', base .. 'fence')
  call('SET', base .. 'fence', '', 'PX', '1000')
end
return reply
