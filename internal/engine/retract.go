package engine

import "time"

// maxUnconfirmed bounds the memory that an outage costs. A claim beyond it that
// did reach the store ends as unknown, which is safe.
const maxUnconfirmed = 4096

// retract takes back, in the background, a claim that the store did not confirm.
func (e *Engine) retract(claim *Record) {
	if e.health.unconfirmed.Add(1) > maxUnconfirmed {
		e.health.unconfirmed.Add(-1)
		return
	}
	e.background.Go(func() {
		defer e.health.unconfirmed.Add(-1)
		var found bool
		release := func() error {
			r, err := e.get(claim.ID, claim.Size)
			for err == nil && r.heldBy(claim.owner) && r.State != Queued && r.State != Interrupted {
				found = true
				r, _, err = e.swap(e.Store, r.restored(claim).released(0))
			}
			return err
		}
		// The claim may still be on its way when the store first answers again. Even a
		// shutdown waits for as long as the batch that took it may go on trying.
		batchEnds := time.Now().Add(storeTimeout)
		for pause := e.Lease / 32; ; pause *= 2 {
			lastLook := !time.Now().Before(batchEnds)
			if e.persist(release) != nil || found {
				return
			}
			watching := pause < e.Lease && sleep(e.serving, pause)
			if !watching && (lastLook || !sleep(e.life, time.Until(batchEnds))) {
				return
			}
		}
	})
}
