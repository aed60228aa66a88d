package proxy_test

import (
	"crypto/rand"
	"io/fs"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/test/doors"
)

// onDisk returns the bytes of all the proxy's files, which may come and go meanwhile.
func onDisk(d *doors.Door) string {
	var all strings.Builder
	dir := os.DirFS(d.Proxy.Dir())
	_ = fs.WalkDir(dir, ".", func(path string, _ fs.DirEntry, _ error) error {
		content, _ := fs.ReadFile(dir, path)
		all.Write(content)
		return nil
	})
	return all.String()
}

func TestStoreHoldsNoCredentialOrRequestBody(t *testing.T) {
	t.Parallel()
	d := doors.Binary(t)
	secret := rand.Text()
	first := d.Op(t, doors.Status(201, "Set-Cookie", "sid="+secret)).Send(
		doors.Header("Authorization", secret), doors.Header("Cookie", "sid="+secret), doors.Target("/orders?token="+secret), doors.JSON(`"`+secret+`"`),
	).Fresh(201)
	stored := onDisk(d)
	doors.Equal(t, "holding the answer", strings.Contains(stored, first.Body), true)
	doors.Equal(t, "holding the secret", strings.Contains(stored, secret), false)
}

func TestExpiredRecordsGiveTheirSpaceBack(t *testing.T) {
	t.Parallel()
	const size = 2 << 20
	d := doors.Binary(t, "--ttl=2s")
	d.Op(t, func(w http.ResponseWriter, _ *http.Request) { doors.Emit(w, strings.Repeat("x", size)) }).Send().Fresh(200)
	doors.Equal(t, "holding the answer", len(onDisk(d)) >= size, true)
	testenv.Await(t, "the space is back", func() bool { return len(onDisk(d)) < size })
}
