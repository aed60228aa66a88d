package embedded

import (
	"bytes"
	"fmt"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"golang.org/x/time/rate"
)

// These bound the store's memory: the cache, and up to three memtables.
const (
	memTableSize = 16 << 20
	cacheSize    = 64 << 20
)

func options(d *disk, f *folder) *pebble.Options {
	log := &pebbleLog{disk: d, quiet: rate.Sometimes{Interval: 10 * time.Second}}
	o := &pebble.Options{
		FS:               d,
		Lock:             f.lock,
		ErrorIfNotExists: f.ready,
		// Named, so that a newer Pebble does not change the layout. It can tell a
		// damaged log from one that a crash cut short.
		FormatMajorVersion: pebble.FormatTableFormatV6,
		Logger:             log,
		EventListener: &pebble.EventListener{
			// The read fails with the same error. By default the process would end.
			DataCorruption: func(info pebble.DataCorruptionInfo) { log.Errorf("%s is damaged: %v", info.Path, info.Details) },
		},

		MemTableSize:                memTableSize,
		MemTableStopWritesThreshold: 3,
		CacheSize:                   cacheSize + 3*memTableSize, // Pebble counts memtables against it
		L0CompactionThreshold:       4,                          // with more, levels pile up and every lookup slows
		L0StopWritesThreshold:       1000,                       // a stall would hold up lease renewals
		LBaseMaxBytes:               16 << 20,
		CompactionConcurrencyRange:  func() (int, int) { return 1, 2 },
	}
	o.Experimental.SpanPolicyFunc = splitTables
	o.Experimental.ReadSamplingMultiplier = -1
	o.Levels[0].FilterPolicy = bloom.FilterPolicy(10) // the other levels inherit it
	o.ApplyCompressionSettings(func() pebble.DBCompressionSettings { return pebble.DBCompressionFastest })
	return o
}

// splitTables ends a table where the keys change their habits: after the index,
// the queues, the expired records and the expiring ones. A table of new records
// then overlaps no other, and moves down the levels without being rewritten.
func splitTables(start []byte) (pebble.SpanPolicy, []byte, error) {
	records := timeline{prefix: []byte{recordSpace}}
	ends := [][]byte{{indexSpace + 1}, {recordSpace}, records.key(place{at: micros(clock())}), records.key(place{at: never})}
	for _, end := range ends {
		if bytes.Compare(start, end) < 0 {
			return pebble.SpanPolicy{}, end, nil
		}
	}
	return pebble.SpanPolicy{}, nil, nil
}

// pebbleLog drops Pebble's running commentary and passes on a few of its errors,
// which it repeats without pause.
type pebbleLog struct {
	disk  *disk
	quiet rate.Sometimes
}

func (*pebbleLog) Infof(string, ...any) {}

func (l *pebbleLog) Errorf(format string, args ...any) {
	l.quiet.Do(func() {
		l.disk.log.Error("trouble in the file store", "dir", l.disk.dir, "error", fmt.Sprintf(format, args...))
	})
}

func (l *pebbleLog) Fatalf(format string, args ...any) {
	l.disk.halt(fmt.Errorf(format, args...))
}
