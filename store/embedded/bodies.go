package embedded

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/semaphore"

	"github.com/onceward/onceward/store"
)

const (
	// maxInline is the largest body that is kept in its record. A larger one has a
	// file, so it never passes through the log that small writes share, nor through
	// a compaction.
	maxInline = 64 << 10
	// bodyWriters is how many files are written at once.
	bodyWriters = 8
	// bodyReaders bounds the memory of bodies that their callers have yet to account for.
	bodyReaders = 2
)

// bodyFile refers to a file that is written once, while its ID is held, and is
// durable before the record that names it.
type bodyFile struct {
	name int64 // random, so that a new body never overwrites the old
	sum  int64
}

func (f bodyFile) exists() bool {
	return f.name != 0
}

type bodies struct {
	dir              string
	writers, readers *semaphore.Weighted
}

func (b *bodies) path(id store.ID, f bodyFile) string {
	return filepath.Join(b.dir, fmt.Sprintf("%s-%x", id, f.name))
}

func (b *bodies) write(ctx context.Context, id store.ID, body []byte) (bodyFile, error) {
	if err := b.writers.Acquire(ctx, 1); err != nil {
		return bodyFile{}, err
	}
	defer b.writers.Release(1)
	f := bodyFile{name: 1 + rand.Int64N(math.MaxInt64), sum: int64(crc32.Checksum(body, castagnoli))}
	path := b.path(id, f)
	if err := writeDurably(ctx, path, body); err != nil {
		_ = os.Remove(path) // or else the next Open does
		return bodyFile{}, fmt.Errorf("cannot store a body of %d bytes: %w", len(body), err)
	}
	return f, nil
}

func (b *bodies) read(id store.ID, f bodyFile) ([]byte, error) {
	_ = b.readers.Acquire(context.Background(), 1) // it fails only if the context ends
	defer b.readers.Release(1)
	body, err := os.ReadFile(b.path(id, f))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	if err == nil && int64(crc32.Checksum(body, castagnoli)) != f.sum {
		return nil, store.ErrDamaged
	}
	return body, err
}

// writeDurably syncs as it goes: on many file systems the log's next sync would
// otherwise wait for the whole file.
func writeDurably(ctx context.Context, path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	for part := range slices.Chunk(data, 4<<20) {
		if err := ctx.Err(); err != nil {
			return err
		}
		if _, err := file.Write(part); err != nil {
			return err
		}
		if err := file.Sync(); err != nil {
			return err
		}
	}
	return syncDir(filepath.Dir(path))
}

func (s *Store) removeBody(id store.ID, f bodyFile) {
	s.removeFile(s.bodies.path(id, f))
}

func (s *Store) removeFile(path string) {
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		s.log.Warn("cannot remove a body that is no longer needed", "error", err)
	}
}

// removeOrphans removes the files that a crash left without a record.
func (s *Store) removeOrphans(ctx context.Context) {
	dir, err := os.Open(s.bodies.dir)
	if err == nil {
		defer dir.Close()
	}
	for err == nil && ctx.Err() == nil {
		var names []string
		names, err = dir.Readdirnames(256)
		for _, name := range names {
			s.removeIfOrphan(ctx, name)
		}
	}
	if err != nil && !errors.Is(err, io.EOF) {
		s.log.Warn("cannot look for bodies that are no longer needed", "error", err)
	}
}

func (s *Store) removeIfOrphan(ctx context.Context, name string) {
	hex, _, _ := strings.Cut(name, "-")
	id, err := store.ParseID(hex)
	if err != nil {
		return
	}
	r, err := s.take(ctx, id)
	if err != nil {
		return // when in doubt, keep it
	}
	s.release(id)
	if path := filepath.Join(s.bodies.dir, name); r == nil || s.bodies.path(id, r.file) != path {
		s.removeFile(path)
	}
}
