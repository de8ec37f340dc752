package compaction

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
)

// A fold is one attempt to find a shorter plan. Its Turn's own plan and view
// stay as they were until the fold is adopted.
type fold struct {
	*Turn
	next   plan
	after  view // next, applied
	budget budget
	starts []int // of the groups that are not folded yet; the last is the newest
	manual *Manual
	// background reports that no request is waiting for this fold.
	background bool

	// spare is room that the tail could not use, as its next group is too large. The values get it.
	spare   int
	began   time.Time
	advice  *Advice // nil until the hooks are asked
	outcome outcome
	failure error // of the first step that failed
}

// An outcome is what a fold reports. Drafts store it.
type outcome struct {
	Steps        []string `json:"steps"`
	Reasons      []string `json:"reasons,omitzero"`
	Usage        Usage    `json:"usage"`
	SummaryModel string   `json:"summary_model,omitzero"`
	Checkpoint   string   `json:"checkpoint,omitzero"`
	DurationMS   int64    `json:"duration_ms"`
}

func (t *Turn) newFold() *fold {
	f := &fold{Turn: t, began: time.Now(), budget: t.budget(t.view)}
	if t.boundary != nil {
		f.next = t.boundary.Plan
	}
	f.next = f.next.clone()
	f.next.Commands = returnsCommandOutput(t.Request, t.head, t.position)
	f.starts = slices.DeleteFunc(groupStarts(t.Request, t.cutIndex(&f.next)), func(i int) bool { return i > t.position })
	if f.next.RecallBudget = 0; t.Policy.Recall {
		f.next.RecallBudget = f.budget.allowances().recall
	}
	t.anchor(&f.next)
	f.after = t.build(&f.next)
	return f
}

// anchor sets what depends on the position at which a plan is adopted.
func (t *Turn) anchor(p *plan) {
	p.RecallFrom = t.items[t.position].Ordinal + 1
	// Later requests are gauged a little differently, hence the margin.
	p.RecallRoom = (t.budget(t.view).limit - t.view.fixed) / 20 * 19
	if t.BindsThinking || t.lesson.bindsThinking || p.SignedFrom > 0 {
		p.SignedFrom = p.RecallFrom
	}
}

// newest returns the index at which the newest group starts.
func (f *fold) newest() int {
	if len(f.starts) == 0 {
		return len(f.items)
	}
	return f.starts[len(f.starts)-1]
}

// run applies steps in order until the view is under the target.
func (f *fold) run(ctx context.Context, steps []Step) {
	ctx, span := otel.Tracer(tracerName).Start(ctx, "pleat.fold")
	defer span.End()
	for _, step := range steps {
		if f.after.total <= f.budget.target && !f.Policy.Always && f.manual == nil {
			break
		}
		f.try(ctx, step)
	}
	if len(steps) > 0 && !slices.ContainsFunc(f.Policy.Steps, callsOut) && f.after.total > f.budget.target {
		f.try(ctx, dropOldest{})
	}
	span.SetAttributes(attribute.String("pleat.trigger", f.trigger()), attribute.StringSlice("pleat.steps", f.outcome.Steps),
		attribute.StringSlice("pleat.degraded", f.outcome.Reasons),
		attribute.Int("pleat.tokens_before", f.view.total), attribute.Int("pleat.tokens_after", f.after.total))
}

// errNothingToDo is how a step says that it found nothing to change.
var errNothingToDo = errors.New("nothing to do")

// try keeps a step's work only if the step succeeds and shortens the view. A
// manual fold may lengthen a short history, since its caller wants the summary.
func (f *fold) try(ctx context.Context, step Step) {
	was, before := f.next.clone(), f.after
	err := step.apply(ctx, f)
	if err == nil {
		_, summarizes := step.(*Summarize)
		if f.settle(); f.after.total < before.total || summarizes && f.manual != nil {
			f.outcome.Steps = append(f.outcome.Steps, step.Name())
			return
		}
	} else if !errors.Is(err, errNothingToDo) {
		f.outcome.Reasons = union(f.outcome.Reasons, step.Name()+"_failed")
		if f.failure == nil {
			f.failure = fmt.Errorf("%s: %w", step.Name(), err)
		}
		if !errors.Is(err, errBackingOff) {
			f.engine.log.Warn().Err(err).Str("step", step.Name()).Str("route", f.Route).Str("conversation", f.trail.label).Msg("step failed")
		}
	}
	f.next, f.after = was, before
}

// cutAt folds everything before index i.
func (f *fold) cutAt(i int) {
	f.next.Cut, f.next.Replacement, f.next.Custom = f.ordinalAt(i), nil, false
	latest := f.latestUser(&f.next)
	for ordinal := range f.next.Edits {
		if at := f.chained(ordinal); at >= f.head && at < i && at != latest {
			delete(f.next.Edits, ordinal)
		}
	}
}

// ordinalAt is the ordinal of a group's start. Past the newest group it is the one after the position.
func (f *fold) ordinalAt(i int) int {
	if i > f.position {
		return f.items[f.position].Ordinal + 1
	}
	return f.items[i].Ordinal
}

// foldToTarget folds the oldest groups until the view, with its digest and
// reserve more tokens, is under the target, or only the newest group is left.
// It reports whether it folded any.
func (f *fold) foldToTarget(reserve int) bool {
	from, current := f.cutIndex(&f.next), f.after
	first, _ := slices.BinarySearch(f.starts, from+bit(f.next.Replacement == nil))
	candidates := f.starts[first:]
	if len(candidates) == 0 {
		return false
	}
	original, goal := f.next, f.budget.target-reserve-f.headroom()
	f.spare = 0
	// What stands before the tail depends on the cut, so a second pass corrects the first guess.
	a := f.budget.allowances()
	front := current.fixed + a.instructions + a.values
	for range 2 {
		n, _ := slices.BinarySearchFunc(candidates, goal-front, func(start, room int) int {
			return room - current.tokensFrom(start)
		})
		cut := candidates[min(n, len(candidates)-1)]
		f.next = original.clone()
		f.cutAt(cut)
		f.settle()
		front = f.after.total - f.after.tokensFrom(cut)
	}
	if f.after.total+reserve > f.budget.trigger { // the guesses did not settle
		f.cutAt(f.newest())
		f.settle()
	}
	if spare := goal - f.after.total; spare > a.values/2 {
		f.spare = min(spare, a.values)
		f.settle()
	}
	return true
}

// headroom is left under the target for the turns that pass before a draft is
// adopted, and so that the next fold is far off.
func (f *fold) headroom() int { return (f.budget.target - f.view.fixed) / 4 }

// gain is what the fold frees.
func (f *fold) gain() int { return f.view.total - f.after.total }

func (f *fold) fits() bool { return f.after.total <= f.budget.limit }

func (f *fold) trigger() string {
	if f.manual != nil {
		return "manual"
	}
	return "auto"
}

// finish asks the hooks, if no step has, and closes the outcome.
func (f *fold) finish(ctx context.Context) {
	f.outcome.Checkpoint = f.advise(ctx, f.losing).Checkpoint
	f.outcome.DurationMS = time.Since(f.began).Milliseconds()
}

// callsOut reports whether a step waits for a model or another program.
func callsOut(s Step) bool {
	_, ok := s.(interface{ callsOut() })
	return ok
}
