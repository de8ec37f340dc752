package compaction

import (
	"context"
	"slices"
	"time"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/refusal"
)

const maxRetries = 4

// A recovery is the state of a request that the provider has refused.
type recovery struct {
	refusals int       // for length
	limit    int       // lowered below what was sent, or 0
	guessed  bool      // limit is not the provider's own figure
	before   *boundary // in force before the first refusal
	unsigned bool
}

// Recover folds in answer to the provider's refusal, and reports whether the
// request should be sent again.
func (t *Turn) Recover(ctx context.Context, r refusal.Refusal) bool {
	if t.Count(); !t.Policy.Auto || t.Policy.Shadow {
		return false
	}
	if r.Kind == refusal.Signature {
		return t.unsign(ctx)
	}
	if r.CountsOutput && r.Window > 0 && t.Request.MaxOutput >= r.Window {
		return false
	}
	if t.recovery.refusals == 0 {
		t.recovery.before = t.boundary
	}
	t.recovery.refusals++
	sent := t.view.total
	t.lowerLimit(r)
	if t.position >= 0 && t.recovery.refusals <= maxRetries && t.foldNow(ctx) == nil && t.view.total < sent {
		t.degrade("refused_for_length")
		return true
	}
	t.undoRecovery(ctx)
	return false
}

// lowerLimit sets a limit below what was sent, whatever the refusal's numbers say.
func (t *Turn) lowerLimit(r refusal.Refusal) {
	if g, believed := t.trail.gauge.observe(t.view.total, r.Input); believed {
		t.trail.gauge = g
		t.saveTrail()
	}
	sent := t.trail.gauge.tokens(t.view.total)
	window := Window{Tokens: r.Window, CountsOutput: r.CountsOutput}
	stated := window.input(t.Request.MaxOutput)
	t.learn(func(l *lesson) {
		if l.accepted >= sent {
			l.accepted = 0
		}
		if stated > 0 {
			l.window, l.expires = window, time.Now().Add(lessonLife)
		}
	})
	limit := sent * 3 / 4
	switch accepted := t.lesson.accepted; {
	case stated > 0 && stated < sent && t.recovery.refusals == 1:
		t.recovery.limit = stated
		return
	case stated > 0 && r.Input > stated:
		limit = min(sent*stated/r.Input, sent*9/10)
	case t.recovery.refusals > 1:
		limit = max(sent/4, min(accepted, sent/2))
	case accepted >= sent/2: // the window lies between the two
		limit = min(accepted, sent*19/20)
	}
	t.recovery.limit, t.recovery.guessed = max(limit, 1), true
}

// undoRecovery takes back folds that did not help, so that the conversation loses nothing by them.
func (t *Turn) undoRecovery(ctx context.Context) {
	if t.boundary == t.recovery.before {
		return
	}
	var before boundary
	if t.recovery.before != nil {
		before = *t.recovery.before
	}
	t.commit(ctx, before.Plan, before.Checkpoint)
}

// unsign removes all earlier signed reasoning, once, if a fold may be why it was refused.
func (t *Turn) unsign(ctx context.Context) bool {
	if t.boundary == nil || !t.view.changed || t.recovery.unsigned {
		return false
	}
	p := t.boundary.Plan
	signed := func(e history.Entry) bool {
		return e.Index >= 0 && t.items[e.Index].Signed && t.items[e.Index].Ordinal >= p.SignedFrom
	}
	if !slices.ContainsFunc(t.view.entries, signed) {
		return false
	}
	t.recovery.unsigned = true
	t.learn(func(l *lesson) { l.bindsThinking = true })
	p.SignedFrom = t.items[t.position].Ordinal + 1
	t.commit(ctx, p, t.boundary.Checkpoint)
	t.degrade("thinking_removed")
	return true
}
