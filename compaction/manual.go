package compaction

import (
	"context"
	"errors"
	"fmt"

	"github.com/pleat/pleat/history"
)

// ErrNothingToFold means that a history has no model output after its first user message.
var ErrNothingToFold = errors.New("the history has no model output yet, so there is nothing to fold")

// A Manual fold is one that the caller asked for.
type Manual struct {
	// Model writes this fold's summary, in place of the policy's or the request's.
	Model string
}

// Compact folds now, however short the history is, and returns once the
// boundary is stored. If a step fails it stores nothing. Callers who ask for
// the same fold at the same time share one.
func (t *Turn) Compact(ctx context.Context, m Manual) (Event, error) {
	if t.Count(); t.position < 0 {
		return Event{}, ErrNothingToFold
	}
	if last := len(t.items) - 1; t.items[last].Role == history.Assistant && t.items[last].Chained {
		t.position = last // between turns, it is a whole reply and no prefill
	}
	key := t.key(foldingLease, t.position)
	for {
		led := false
		result, err, _ := t.engine.flights.Do(fmt.Sprintf("%x %q %q", key, m.Model, t.Instructions), func() (any, error) {
			led = true
			return t.compact(ctx, m)
		})
		if !led && errors.Is(err, context.Canceled) && ctx.Err() == nil {
			continue // the caller who led has gone
		}
		if !led && err == nil {
			t.refresh(ctx)
			t.view = t.build(t.plan())
		}
		return result.(Event), err
	}
}

func (t *Turn) compact(ctx context.Context, m Manual) (Event, error) {
	release, _, err := t.lock(ctx)
	if err != nil {
		return Event{}, err
	}
	defer release()
	defer t.mark(ctx)()
	f := t.newFold()
	f.manual = &m
	if !f.fitAnchors() {
		return Event{}, &TooLongError{t.trail.gauge.tokens(t.view.fixed), t.limit()}
	}
	// Most of what could be folded is, even if the view is under the target already.
	f.budget.target = min(f.budget.target, f.after.fixed+(f.after.total-f.after.fixed)*2/5)
	if f.run(ctx, t.Policy.Steps); f.failure != nil {
		f.fail(ctx)
		return Event{}, f.failure
	}
	f.lastResort()
	f.finish(ctx)
	return t.adopt(ctx, f.next, f.outcome, f.trigger()), nil
}

// FoldFirst folds as [Turn.Compact] does, for a request that is then forwarded
// whether or not that worked.
func (t *Turn) FoldFirst(ctx context.Context) {
	if _, err := t.Compact(ctx, Manual{}); err != nil && !errors.Is(err, ErrNothingToFold) {
		t.degrade("compact_failed")
	}
}
