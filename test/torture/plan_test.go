//go:build linux

package torture

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/onceward/onceward/store"
)

// The replicas' settings. The timeout is longer than a call to the store may take.
const (
	lease   = time.Second
	timeout = 6 * time.Second
	grace   = 3 * time.Second
	wait    = 300 * time.Millisecond
)

// trouble is what the upstream does to an operation's first run.
type trouble string

const (
	refuse      trouble = "refuses"
	resetBefore trouble = "resets before the effect"
	resetAfter  trouble = "resets after the effect"
	stall       trouble = "stalls past the timeout"
	cutBody     trouble = "cuts the body"
	badGateway  trouble = "answers 502 after the effect"
)

// order is a request's body. It tells the upstream how to behave.
type order struct {
	ID      int
	Work    time.Duration
	Status  int
	Size    int
	Stream  bool
	Trouble trouble
}

// manner is how a client treats its first request.
type manner int

const (
	polite manner = iota
	hangsUp
	stopsReading
)

// plan is what becomes of one operation.
type plan struct {
	order
	job bool
	// callers all want the key. The first is a little ahead.
	callers []int
	// copies is how many requests each caller sends at once.
	copies int
	manner manner
	// early lets the operator act while the faults go on.
	early bool
}

func (w *world) plan(id int) plan {
	r := rand.New(rand.NewPCG(w.seed, uint64(id)))
	oneIn := func(n int) bool { return r.IntN(n) == 0 }
	const identities = 8
	p := plan{
		order: order{ID: id, Work: between(r, 0, 5*time.Millisecond), Status: http.StatusCreated, Size: 50 + r.IntN(500), Stream: oneIn(20)},
		job:   oneIn(5), callers: []int{r.IntN(identities)}, copies: 1, early: oneIn(2),
	}
	if oneIn(50) {
		p.Work = lease * 3 / 2
	} else if oneIn(3) {
		p.Work = between(r, 0, 300*time.Millisecond)
	}
	if oneIn(10) {
		p.Status = http.StatusPaymentRequired
	} else if oneIn(10) && !w.transactional { // there it would roll back for ever
		p.Status = http.StatusInternalServerError
	}
	if oneIn(30) {
		p.Size = 40 << 10
	}
	if oneIn(30) {
		p.Trouble = refuse
	} else if oneIn(w.size.breakOneIn) {
		p.Trouble = pick(r, resetBefore, resetAfter, stall, cutBody, badGateway)
	}
	if oneIn(10) {
		p.callers = append(p.callers, (p.callers[0]+1)%identities)
	}
	if oneIn(5) {
		p.copies = 3
	}
	if oneIn(20) {
		p.manner = hangsUp
	} else if oneIn(50) {
		p.manner = stopsReading
		if oneIn(40) {
			p.Size = 6 << 20 // more than the sockets hold
		}
	}
	return p
}

// Two tenants use each key, for operations of their own.
func keyOf(id int) string    { return fmt.Sprint("order-", id/2) }
func tenantOf(id int) string { return fmt.Sprint("tenant-", id%2) }

func recordID(id int) string { return store.NewID(tenantOf(id), keyOf(id)).String() }

func idOf(tenant, key string) (id int, err error) {
	var t, k int
	_, err = fmt.Sscanf(tenant+" "+key, "tenant-%d order-%d", &t, &k)
	return 2*k + t, err
}

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }
