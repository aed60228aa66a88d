-- Returns 1 if writes to this shard must wait for a replica.
--
-- A primary whose replicas are gone may have been replaced by one of them, so it
-- must not go on alone. KEYS[2] remembers the replication history that had
-- replicas. Only the server promoted from that history is known to have no rival.
local info, had = call('INFO', 'replication'), call('GET', KEYS[2])
local function field(name) return string.match(info, '\n' .. name .. ':(%w+)') end

if field('role') ~= 'master' then return 1 end
if string.find(info, 'state=online', 1, true) then
  if had ~= field('master_replid') then
    call('DEL', KEYS[2]) -- lets the SET past a full memory
    call('SET', KEYS[2], field('master_replid'))
  end
  return 1
end
if had and had == field('master_replid2') then
  call('DEL', KEYS[2])
  return 0
end
return had and 1 or 0
