-- Returns up to ARGV[3] members of the index KEYS[2], from ARGV[1] to ARGV[2].
-- An empty ARGV[2] stops at the last member that is due.
local to = ARGV[2]
if to == '' then to = '(' .. pack('>I6', now + 1) end
return call('ZRANGE', KEYS[2], ARGV[1], to, 'BYLEX', 'LIMIT', '0', ARGV[3])
