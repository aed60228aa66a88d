-- Helpers for the scripts that read indexes.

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
