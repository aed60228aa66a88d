package embedded

import "github.com/cockroachdb/pebble/v2/vfs"

// logCategory is what Pebble calls its write-ahead logs.
const logCategory = "pebble-wal"

// freshLog is a write-ahead log that keeps zeros ahead of its end. A sync of
// blocks that were written before changes none of the file's metadata, and so is
// quicker. Pebble reuses its logs for that reason, but only once
// it has filled a few, and it takes a tail of zeros as it does a reused log's.
type freshLog struct {
	vfs.File
	written, zeroed int64
}

var zeros [1 << 20]byte

func (f *freshLog) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	if f.written += int64(n); f.written > f.zeroed {
		_, _ = f.WriteAt(zeros[:], f.written) // without them, syncs are only slower
		f.zeroed = f.written + int64(len(zeros))
	}
	return n, err
}
