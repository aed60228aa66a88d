package proxytest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/internal/testenv/redistest"
)

// Store is a kind of durable store.
type Store struct {
	Name string
	// Shared says whether several processes can use one.
	Shared bool
	// URL makes an empty store, and returns the value for --store.
	URL func(testing.TB) string
}

// Stores are the durable stores.
var Stores = []Store{
	{"embedded", false, func(t testing.TB) string { return "file:" + filepath.Join(t.TempDir(), "data") }},
	{"postgres", true, pgtest.Database},
	{"redis", true, func(t testing.TB) string { return redistest.Start(t, redistest.Options{}).URL() }},
}

// File writes a file for a flag to name, and returns its path.
func File(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
