package admin_test

import (
	"bytes"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/onceward/onceward/internal/testenv/pgtest"
	"github.com/onceward/onceward/internal/testenv/redistest"
)

// These tests follow "A record that cannot be read" in docs/operating.md.

func TestADamagedRowIsDeletedLikeAnyOther(t *testing.T) {
	t.Parallel()
	url := pgtest.Database(t)
	r := start(t, "--store", url)
	for _, column := range []string{"meta", "http_response"} {
		r.post(column, "first").want(t, http.StatusCreated, "first")
		pgtest.Exec(t, url, "UPDATE onceward.records SET "+column+" = 'rubbish' WHERE idempotency_key = '"+column+"'")
		r.post(column, "first").want(t, http.StatusInternalServerError, "record_unreadable")
		r.keys("delete", "--yes", column).want(t, 0, "Deleted")
		r.post(column, "second").want(t, http.StatusCreated, "second")
	}
}

func TestADamagedRedisRecordNamesTheKeyToDelete(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, redistest.Options{})
	r := start(t, "--store", server.URL())
	body := strings.Repeat("large ", 10_000)
	r.post("order", body).want(t, http.StatusCreated, body)
	reply := server.Do("KEYS", "*:[rb]:*")
	names, err := reply.AsStrSlice()
	must(t, err)
	for _, name := range names {
		server.Do("SETRANGE", name, "70", "rubbish")
	}
	r.post("order", body).want(t, http.StatusInternalServerError, "record_unreadable")

	refusal := r.keys("delete", "--yes", "order").want(t, 1, "delete that key")
	name := regexp.MustCompile(`onceward:\S+:r:\w+`).FindString(refusal.body)
	reply = server.Do("DEL", name, strings.Replace(name, ":r:", ":b:", 1))
	if n, err := reply.AsInt64(); n != 2 {
		t.Fatalf("deleting %q and its body removed %d keys: %v", name, n, err)
	}
	r.post("order", "second").want(t, http.StatusCreated, "second")
}

func TestADamagedEmbeddedRecordDoesNotLookFree(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "data")
	r := start(t, "--store", "file:"+dir)
	r.post("order-1", "").want(t, http.StatusCreated, "")
	r.post("order-2", "", "Tenant", "acme").want(t, http.StatusCreated, "")
	scope := r.list("key=order-2").Records[0].Scope
	r.Terminate()

	db, err := pebble.Open(filepath.Join(dir, "records"), &pebble.Options{})
	must(t, err)
	it, err := db.NewIter(nil)
	must(t, err)
	for it.First(); it.Valid(); it.Next() {
		if bytes.Contains(it.Value(), []byte("order-")) {
			must(t, db.Set(it.Key(), []byte("rubbish"), pebble.Sync))
		}
	}
	must(t, it.Close())
	must(t, db.Close())

	r.Proxy = r.Restart(t)
	r.keys("delete", "--yes", "order-1").want(t, 1, "damaged")
	r.keys("show", "--scope", scope, "order-2").want(t, 1, "damaged")
	r.api(http.MethodGet, "records?key=order-1", "").want(t, http.StatusInternalServerError, "record_unreadable")
	r.keys("show", "order-3").want(t, 1, "no record")
}
