return call('INFO', unpack(ARGV))
