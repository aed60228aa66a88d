package jobs_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/internal/testenv/proxytest"
	"github.com/onceward/onceward/test/replicas/rig"
)

// watch returns a URL for the store, and how to get all its bytes once the proxy has gone.
// For a server, those are all that it was ever sent, before it could compress or overwrite them.
func watch(t *testing.T, storeURL string) (url string, contents func() []byte) {
	if dir, embedded := rig.Embedded(storeURL); embedded {
		return storeURL, func() []byte { return folderContents(t, dir) }
	}
	link := rig.NewLink(t, storeURL)
	return link.URL, link.Record()
}

// folderContents returns every file, the log included, and then every entry decompressed.
func folderContents(t *testing.T, dir string) (all []byte) {
	var database string
	rig.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		if strings.HasPrefix(entry.Name(), "MANIFEST") {
			database = filepath.Dir(path)
		}
		data, err := os.ReadFile(path)
		all = append(all, data...)
		return err
	}))
	db, err := pebble.Open(database, &pebble.Options{ReadOnly: true})
	rig.Must(t, err)
	defer db.Close()
	entries, err := db.NewIter(nil)
	rig.Must(t, err)
	for entries.First(); entries.Valid(); entries.Next() {
		all = append(append(all, entries.Key()...), entries.Value()...)
	}
	rig.Must(t, entries.Close())
	return all
}

// holds looks for text as it is, in hex, and in base64 at each alignment.
func holds(contents []byte, text string) bool {
	forms := []string{text, hex.EncodeToString([]byte(text))}
	for skip := range 3 {
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(text[skip:][:(len(text)-skip)/3*3])))
	}
	for _, form := range forms {
		if bytes.Contains(contents, []byte(form)) {
			return true
		}
	}
	return false
}

func TestSealingHidesCredentialsAndBodies(t *testing.T) {
	t.Parallel()
	const token, cookie, request, response = "token-of-the-caller", "cookie-of-the-caller", "text-of-the-request", "text-of-the-response"
	for name, sealed := range map[string]bool{"sealed": true, "control without a key": false} {
		t.Run(name, func(t *testing.T) {
			rig.OnEach(t, proxytest.Stores, func(t *testing.T, storeURL string) {
				upstream := rig.NewUpstream(t, func(r *http.Request) string {
					if r.URL.Path == "/large" { // stores compress it, and keep it apart
						return strings.Repeat(response, 10_000)
					}
					return response
				})
				storeURL, contents := watch(t, storeURL)
				flags := []string{"--upstream", upstream.URL, "--store", storeURL, "--log-level", "debug"}
				if sealed {
					flags = append(flags, "--async", "--encryption-key-file", proxytest.File(t, "keys", rig.NewKey(t)))
				}
				p := proxytest.Start(t, flags...)
				for _, path := range []string{"/small", "/large"} {
					for i, prefer := range []string{"Prefer: return=representation", async + ", wait=60"} {
						a := rig.Send(http.MethodPost, p.URL+path+"?secret="+token, request, prefer,
							fmt.Sprint("Idempotency-Key: key-of-the-request", path, i), "Authorization: Bearer "+token, "Cookie: session="+cookie)
						rig.Must(t, a.Is(http.StatusCreated))
						if isJob := a.Header.Get("Onceward-Job") != ""; isJob != (sealed && i == 1) || !strings.Contains(a.Body, response) {
							t.Fatalf("%s gave %v with %v", prefer, a, a.Header)
						}
					}
				}
				p.Kill()

				stored := contents()
				for text, want := range map[string]bool{"key-of-the-request": true, response: !sealed, request: false, token: false, cookie: false} {
					if holds(stored, text) != want {
						t.Errorf("%s in the store: got %t, want %t", text, !want, want)
					}
					if text != "key-of-the-request" && strings.Contains(p.Log().String(), text) {
						t.Errorf("%s is in the log", text)
					}
				}
			})
		})
	}
}

func TestWrongKeyNeverRerunsAndRotationLosesNothing(t *testing.T) {
	t.Parallel()
	rig.OnEach(t, proxytest.Stores, func(t *testing.T, storeURL string) {
		gate := make(rig.Gate)
		upstream := rig.NewUpstream(t, gate.Hold)
		oldKey, newKey := rig.NewKey(t), rig.NewKey(t)
		start := func(keys string) *proxytest.Proxy {
			flags := []string{"--upstream", upstream.URL, "--store", storeURL}
			if keys != "" {
				flags = append(flags, "--async", "--job-workers", "1", "--encryption-key-file", proxytest.File(t, "keys", keys))
			}
			return proxytest.Start(t, flags...)
		}

		// Under the old key, one job finishes and one stays queued.
		p := start(oldKey)
		finished, err := jobIn(rig.Post(p.URL, "finished", async), http.StatusAccepted)
		rig.Must(t, err)
		testenv.Await(t, "the first job to run", func() bool { return upstream.Total() == 1 })
		queued, err := jobIn(rig.Post(p.URL, "queued", async), http.StatusAccepted)
		rig.Must(t, err)
		p.Signal(syscall.SIGTERM)
		testenv.Await(t, "the drain", func() bool { return rig.Get(p.AdminURL+"/readyz").Status != http.StatusOK })
		gate.Open()
		p.Wait()

		for _, keys := range []string{"", newKey} {
			p = start(keys)
			for _, a := range []rig.Answer{rig.Post(p.URL, "finished"), rig.Get(p.URL + "/_onceward/jobs/" + finished.ID + "/result")} {
				if a.Code != "record_unreadable" {
					t.Errorf("without the key: %v", a)
				}
			}
			p.Log().Await(t, regexp.MustCompile("sealed with a key that this process does not have"))
			if keys != "" {
				p.Log().Await(t, regexp.MustCompile("left for later"))
			}
			p.Terminate()
			upstream.RanOnceEach(t, 1)
		}

		// Both keys open, and the first seals.
		p = start(newKey + oldKey)
		rig.Must(t, rig.Post(p.URL, "finished").Is(http.StatusCreated))
		queued, err = ended(p.URL, queued.ID)
		rig.Must(t, err)
		result := rig.Get(p.URL + queued.Result)
		rig.Must(t, result.Is(http.StatusCreated))
		p.Terminate()

		p = start(newKey)
		rig.Must(t, rig.Post(p.URL, "queued").Repeats(result))
		upstream.RanOnceEach(t, 2)
	})
}

func TestBadKeyFileStopsTheStart(t *testing.T) {
	t.Parallel()
	start := func(flags ...string) rig.Exit {
		return rig.Onceward(t, append([]string{"proxy", "--listen", "127.0.0.1:0", "--upstream", rig.NewUpstream(t, nil).URL, "--async"}, flags...)...)
	}
	start().Refusal(t, "--encryption-key-file", "keygen")
	start("--encryption-key-file", "no-such-file").Refusal(t, "--encryption-key-file", "no-such-file")
	start("--encryption-key-file", proxytest.File(t, "keys", "\n")).Refusal(t, "--encryption-key-file", "keygen")
	cut := rig.NewKey(t)[:40]
	if line := start("--encryption-key-file", proxytest.File(t, "keys", rig.NewKey(t)+cut)).Refusal(t, "line 2"); strings.Contains(line, cut) {
		t.Errorf("the key is in %q", line)
	}
}
