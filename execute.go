package onceward

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/onceward/onceward/internal/engine"
)

// execute runs the handler, records how it ended, and only then lets the client
// see the end of the answer.
func (x *exchange) execute(run *engine.Run, h *handover) error {
	x.run = run
	a, err := x.start(x.r.Context(), run, h)
	if err != nil {
		return err
	}
	rec := x.newRecorder(a)
	a.protect(func() { x.callHandler(rec, x.request(a)) })
	if h != nil {
		if !h.reclaim() {
			a.cancel()
			rec.close()
			return nil
		}
		x.begin() // no route's guard has reported this attempt
	}

	outcome, failure := x.judge(a, rec)
	var cause string
	var retryAfter time.Duration
	if failure != nil {
		cause = causeOf(x.fail(failure))
		if rec.stream == nil {
			rec = x.newRecorder(a)
			x.cfg.ErrorHandler(rec, x.request(x.r.Context()), failure)
			rec.close()
		}
	} else if x.Status = rec.status; outcome != Keep {
		cause, retryAfter = "the application answered "+strconv.Itoa(rec.status), rec.retryAfter()
	}
	if outcome == Release && run.Claim.Kind == engine.Job && endsJob(run.Claim, rec.status, failure) {
		a.rollback()
		outcome = Keep
	}
	x.Result = outcome.result()

	if outcome == Keep && len(x.cfg.EncryptionKeys) > 0 {
		rec.reserve(int64(len(rec.body))) // for the sealed copy
	}
	err = a.end(outcome, rec.payload(x.policy.ReplayCookies), cause, retryAfter)
	if errors.Is(err, engine.ErrRolledBack) {
		x.Result = ResultReleased
	} else if errors.Is(err, engine.ErrResultLost) {
		x.Result = ResultUnknown
	}
	if x.policy.Observe {
		err = nil
	}
	if rec.stream != nil && (err != nil || failure != nil) {
		if err != nil {
			_ = x.fail(err) // for the hooks only
		}
		rec.stream.cut()
	} else if err == nil {
		rec.send()
	}
	return err
}

func (x *exchange) callHandler(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	defer func() {
		x.InHandler = time.Since(start)
		if r.MultipartForm != nil { // net/http cleans up only after its own copy of the request
			_ = r.MultipartForm.RemoveAll()
		}
	}()
	x.next.ServeHTTP(w, r)
}

var errTimedOut = errors.New("the operation ran past its timeout")

// judge decides what becomes of the key. If the handler left no answer fit to
// send, it also returns the error that replaces it.
func (x *exchange) judge(a *attempt, rec *recorder) (Outcome, *Error) {
	silent := rec.status == 0
	rec.close()
	outcome, failure := a.said()
	outcome = a.allowed(cmp.Or(outcome, rec.outcome))
	if outcome != "" && !outcome.valid() {
		x.cfg.Logger.Warn("ignored an Idempotency-Outcome that is not keep, release or unknown", "outcome", string(outcome))
		outcome = ""
	}
	byStatus := x.outcomeOf(rec, a.selfHealing())
	// Past the timeout, an error, a silence or the end of a stream is most likely
	// the handler giving up half way.
	gaveUp := a.Err() != nil && (silent || byStatus != Keep || rec.status >= statusClientClosed || rec.unbounded())
	switch {
	case failure != nil:
		return a.failed(failure)
	case rec.short():
		return a.failed(fmt.Errorf("the response ended after %d of %d bytes", rec.written, rec.length))
	case outcome != "":
		return outcome, nil
	case gaveUp:
		return a.failed(errTimedOut)
	}
	return byStatus, nil
}

// statusClientClosed is what nginx and gRPC gateways make of a cancelled context.
const statusClientClosed = 499

func (x *exchange) outcomeOf(rec *recorder, selfHealing bool) Outcome {
	switch status := rec.status; {
	case status < 300:
		return Keep
	case slices.Contains(x.policy.ReleaseStatus, status),
		status == http.StatusServiceUnavailable && rec.get("Retry-After") != "",
		status >= 500 && selfHealing:
		return Release
	case status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout:
		return Unknown // a gateway that lost track says these while the work goes on
	}
	return Keep
}
