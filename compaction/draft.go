package compaction

import (
	"context"
	"errors"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/pleat/pleat/internal/store"
)

// A draft is a fold made in the background. It changes nothing until a later request adopts it.
type draft struct {
	Plan    plan    `json:"plan"`
	Outcome outcome `json:"outcome"`
}

// draftReach is how many positions back a request looks for a draft.
const draftReach = 48

// A setback holds a conversation's folds off after one came to nothing.
type setback struct {
	// No summary is asked for until retry, after so many failures in a row.
	failures int
	retry    time.Time
	// No draft is started on this boundary until the view has grown to size.
	boundaryAt, size int
}

func (e *Engine) updateSetback(conversation string, update func(*setback)) {
	s, _ := e.setbacks.Get(conversation)
	update(&s)
	e.setbacks.Add(conversation, s, 64)
}

// adoptDraft adopts the newest draft that is worth it. If there is none, it
// reports whether one is being made, here or on another replica.
func (t *Turn) adoptDraft(ctx context.Context) (drafting bool) {
	var current plan
	if t.boundary != nil {
		current = t.boundary.Plan
	}
	var keys []store.Fingerprint
	for i := range t.outputs(current.Drafted + 1) {
		if i > t.position { // a boundary's key must cover all that its draft read
			continue
		}
		// A draft is filed before its lease ends, so in this order one of them is seen.
		if keys = append(keys, t.key(draftingLease, i), t.key(draftEntry, i)); len(keys) == 2*draftReach {
			break
		}
	}
	if keys == nil {
		return false
	}
	records, _ := t.engine.store.Get(ctx, keys)
	for j := 0; j < len(records); j += 2 {
		var d draft
		if records[j+1] == nil || json.Unmarshal(records[j+1], &d, storedJSON) != nil {
			drafting = drafting || records[j] != nil
			continue
		}
		p := d.Plan.clone()
		for ordinal, change := range current.Edits {
			if _, ok := p.Edits[ordinal]; !ok && ordinal >= p.Cut {
				p.Edits[ordinal] = change
			}
		}
		p.SignedFrom = max(p.SignedFrom, current.SignedFrom)
		t.anchor(&p)
		// Over the limit a new fold must follow anyway, and can build on this one.
		if gain := t.view.total - t.build(&p).total; p.Cut >= current.Cut && gain > 0 && (t.over() || gain >= t.budget(t.view).worthwhile(t.view)/2) {
			t.adopt(ctx, p, d.Outcome, "auto")
			return false
		}
	}
	return drafting
}

// awaitDraft waits for the draft that is being made, and adopts it.
func (t *Turn) awaitDraft(ctx context.Context) {
	wait := defaultWait
	for _, step := range t.Policy.Steps {
		if s, ok := step.(*Summarize); ok {
			wait = s.Wait
		}
	}
	waiting, cancel := t.patience(ctx, wait)
	defer cancel()
	_ = poll(waiting, func() bool { return !t.adoptDraft(ctx) }) // if time runs out, the request goes without
}

// patience returns a context that ends when the request has waited for summaries for that long in all.
func (t *Turn) patience(ctx context.Context, wait time.Duration) (context.Context, context.CancelFunc) {
	if t.waitEnds.IsZero() {
		t.waitEnds = time.Now().Add(wait)
	}
	t.stalled = !t.Policy.Shadow
	return context.WithDeadline(ctx, t.waitEnds)
}

// startDraft folds in the background. A history seen for the first time gets no
// draft, since it may never come back.
func (t *Turn) startDraft(ctx context.Context) {
	s, _ := t.engine.setbacks.Get(t.trail.label)
	drafted := t.boundary != nil && t.boundary.Plan.Drafted >= t.items[t.position].Ordinal
	if !t.seen && t.boundary == nil || drafted || s.boundaryAt == t.trail.boundaryAt && t.view.total < s.size {
		return
	}
	unlease, ok := t.engine.store.Lease(ctx, t.key(draftingLease, t.position))
	if !ok {
		return
	}
	release := t.Host.Hold()
	own := *t
	own.Request, t.ledger = t.Request.Clone(), nil // neither is safe to share
	t.engine.spawn(ctx, func(ctx context.Context) {
		defer release()
		defer unlease()
		own.draft(ctx)
	})
}

func (t *Turn) draft(ctx context.Context) {
	f := t.newFold()
	f.background = true
	f.run(ctx, t.Policy.Steps)
	worthwhile := f.budget.worthwhile(t.view)
	switch {
	case ctx.Err() != nil || errors.Is(f.failure, ErrBusy):
	case len(f.outcome.Steps) > 0 && f.gain() >= worthwhile:
		f.finish(ctx)
		f.next.Drafted = t.items[t.position].Ordinal
		t.engine.store.Swap(ctx, t.key(draftEntry, t.position), nil, encode(draft{f.next, f.outcome}))
	case errors.Is(f.failure, errBackingOff):
	default:
		if f.failure != nil || f.advice != nil {
			f.fail(ctx)
		}
		t.engine.updateSetback(t.trail.label, func(s *setback) {
			if s.failures == 0 {
				s.boundaryAt, s.size = t.trail.boundaryAt, t.view.total+worthwhile/2
			}
		})
	}
}
