package doors

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward"
	"github.com/onceward/onceward/internal/testenv"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memory"
)

// faulty is a store that fails on demand. Only the middleware can be given one.
type faulty struct {
	store.Store
	down, losesReplies, failsSaves, refusesSaves atomic.Bool
}

var errDown = errors.New("the store is down")

func (s *faulty) Get(ctx context.Context, id store.ID) (store.Snapshot, error) {
	if s.down.Load() {
		return store.Snapshot{}, errDown
	}
	return s.Store.Get(ctx, id)
}

func (s *faulty) Swap(ctx context.Context, w store.Write) (store.Snapshot, error) {
	switch saves := w.State == "done"; {
	case s.down.Load(), saves && s.failsSaves.Load():
		return store.Snapshot{}, errDown
	case saves && s.refusesSaves.Load():
		return store.Snapshot{}, store.ErrRefused
	}
	now, err := s.Store.Swap(ctx, w)
	if s.losesReplies.CompareAndSwap(true, false) {
		return store.Snapshot{}, errDown
	}
	return now, err
}

func onFaultyStore(t *testing.T) (*Door, *faulty) {
	t.Parallel()
	s := &faulty{Store: memory.New()}
	return Middleware(t, onceward.Config{Store: s}, nil), s
}

// recovered retries as a client would while it is told that the store is away.
func recovered(t *testing.T, op *Op) (r Reply) {
	t.Helper()
	testenv.Await(t, "the store is back", func() bool {
		r = op.Send()
		return r.Status != http.StatusServiceUnavailable
	})
	return r
}

func TestNothingRunsWhileTheStoreIsDown(t *testing.T) {
	d, s := onFaultyStore(t)
	s.down.Store(true)
	op := d.Op(t, Created)
	op.Send().Problem(503, "store_unavailable")
	op.Ran(0)
	d.Logs(t, "the store is down")
	d.Op(t, Created).Send(Key()).Fresh(201)
	d.Op(t, Created).Send(Method("GET")).Fresh(201)
	s.down.Store(false)
	op.Once(201)
}

func TestUnconfirmedClaimIsReleased(t *testing.T) {
	d, s := onFaultyStore(t)
	s.losesReplies.Store(true)
	op := d.Op(t, Created)
	op.Send().Problem(503, "store_unavailable")
	recovered(t, op).Fresh(201)
	op.Ran(1)
}

func TestUnsavedResultIsKeptUntilTheStoreIsBack(t *testing.T) {
	d, s := onFaultyStore(t)
	s.failsSaves.Store(true)
	var ops []*Op
	for range 3 {
		op := d.Op(t, Status(201, "Location", "/orders/7"))
		op.Send().Has("Location").Problem(503, "store_unavailable")
		ops = append(ops, op)
	}
	latecomer := d.Op(t, Created)
	latecomer.Send().Problem(503, "store_unavailable")
	latecomer.Ran(0)

	s.failsSaves.Store(false)
	for _, op := range ops {
		recovered(t, op).Has("Idempotent-Replayed", "true").Has("Location", "/orders/7").is(201)
		op.Ran(1)
	}
	recovered(t, latecomer).Fresh(201)
}

func TestEndOfAStreamWaitsForTheStore(t *testing.T) {
	for name, length := range map[string][]string{"chunked": nil, "with a length": {itoa(2 * len(event))}} {
		t.Run(name, func(t *testing.T) {
			d, s := onFaultyStore(t)
			s.failsSaves.Store(true)
			op := d.Op(t, func(w http.ResponseWriter, _ *http.Request) {
				w.Header()["Content-Length"] = length
				Flush(w, event)
				Flush(w, event)
			})
			res := op.Open()
			expect(t, res.Body, event)
			Read(t, res).Cut()
			s.failsSaves.Store(false)
			Equal(t, "the replay", recovered(t, op).Body, event+event)
			op.Ran(1)
		})
	}
}

func TestResultThatTheStoreRefusesBlocksNothingElse(t *testing.T) {
	d, s := onFaultyStore(t)
	s.refusesSaves.Store(true)
	op := d.Op(t, Created)
	op.Send().Problem(502, "outcome_unknown")
	s.refusesSaves.Store(false)
	op.Unknown()
	d.Op(t, Created).Once(201)
}
