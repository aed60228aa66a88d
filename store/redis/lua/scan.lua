-- Takes one step of a scan of the whole node that holds this shard.
return call('SCAN', ARGV[1], 'MATCH', ARGV[2], 'COUNT', ARGV[3])
