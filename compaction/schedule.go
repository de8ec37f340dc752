package compaction

import (
	"context"
	"errors"
	"slices"
)

// foldAsNeeded decides when to fold: in the background over the trigger, and at once over the limit.
func (t *Turn) foldAsNeeded(ctx context.Context) error {
	if t.Policy.Always {
		return t.foldNow(ctx)
	}
	if t.view.total <= t.budget(t.view).trigger {
		return nil
	}
	drafting := t.adoptDraft(ctx)
	if t.over() && !t.foldWithoutWaiting(ctx) {
		if drafting {
			t.awaitDraft(ctx)
		}
		if t.over() {
			return t.foldNow(ctx)
		}
		return nil
	}
	if !drafting && t.view.total > t.budget(t.view).trigger {
		t.startDraft(ctx)
	}
	return nil
}

func (t *Turn) over() bool { return t.view.total > t.budget(t.view).limit }

// foldWithoutWaiting tries the steps before the first that calls out, so that a
// request waits for a summary only if it cannot go without one.
func (t *Turn) foldWithoutWaiting(ctx context.Context) bool {
	slow := slices.IndexFunc(t.Policy.Steps, callsOut)
	if slow < 0 {
		return false
	}
	f := t.newFold()
	f.fitAnchors()
	if f.run(ctx, t.Policy.Steps[:slow]); f.after.total > f.budget.limit-f.budget.worthwhile(f.after) || len(f.outcome.Steps) == 0 {
		return false
	}
	f.finish(ctx)
	t.adopt(ctx, f.next, f.outcome, f.trigger())
	return !t.over()
}

// foldNow folds while the request waits, with the last resort if need be.
func (t *Turn) foldNow(ctx context.Context) error {
	release, changed, err := t.lock(ctx)
	if err != nil {
		return err
	}
	defer release()
	if changed && !t.over() {
		return nil
	}
	f := t.newFold()
	if !f.fitAnchors() {
		t.degrade("cannot_fit")
		return nil
	}
	f.run(ctx, t.Policy.Steps)
	if ctx.Err() != nil || errors.Is(f.failure, ErrBusy) && !f.fits() {
		return errors.Join(ctx.Err(), f.failure)
	}
	if f.lastResort(); len(f.outcome.Steps) == 0 && !t.over() {
		t.degrade(f.outcome.Reasons...)
		return nil
	}
	f.finish(ctx)
	t.adopt(ctx, f.next, f.outcome, f.trigger())
	return nil
}

// lock waits until no other request is folding at this position, and reports
// whether another has put a new boundary in force meanwhile.
func (t *Turn) lock(ctx context.Context) (release func(), changed bool, err error) {
	err = poll(ctx, func() (ok bool) {
		release, ok = t.engine.store.Lease(ctx, t.key(foldingLease, t.position))
		return ok
	})
	if err != nil {
		return nil, false, err
	}
	before := t.boundary
	if t.refresh(ctx); t.boundary == nil {
		t.boundary = before
	}
	if changed = t.boundary != nil && (before == nil || t.boundary.ID != before.ID); changed {
		t.view = t.build(t.plan())
		t.saveTrail()
	}
	return release, changed, nil
}

// adopt makes a fold's plan the boundary at this position, and reports it.
func (t *Turn) adopt(ctx context.Context, p plan, o outcome, trigger string) Event {
	won := t.commit(ctx, p, o.Checkpoint)
	event := t.describe(o, trigger)
	if won {
		t.folded = true
		t.degrade(o.Reasons...)
		t.announce(ctx, event)
	}
	return event
}
