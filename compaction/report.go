package compaction

import (
	"context"
	"strings"
	"time"

	"github.com/pleat/pleat/history"
)

// describe builds the event of the boundary in force.
func (t *Turn) describe(o outcome, trigger string) Event {
	r := t.Report()
	e := Event{
		ID: r.Boundary, Result: Success, Trigger: trigger, Route: t.Route, Model: t.Request.Model, DurationMS: o.DurationMS,
		Steps: append([]string{}, o.Steps...), Reason: strings.Join(o.Reasons, ","), Preserved: []int{},
		TokensBefore: r.TokensBefore, TokensAfter: r.TokensAfter, MessagesBefore: r.MessagesBefore, MessagesAfter: r.MessagesAfter,
		Checkpoint: o.Checkpoint, Usage: o.Usage, SummaryModel: o.SummaryModel, Conversation: r.Conversation, Shadow: t.Policy.Shadow,
	}
	if e.Reason != "" {
		e.Result = Degraded
	}
	if t.boundary != nil {
		e.Summary = t.boundary.Plan.Summary.Text
	}
	fate := t.fates(t.plan(), t.view)
	for i := range t.items {
		run := fate(i)
		if run.Fate == Kept {
			e.Preserved = append(e.Preserved, i)
		}
		if n := len(e.Runs) - 1; n < 0 || e.Runs[n].Fate != run.Fate || e.Runs[n].Why != run.Why {
			run.From = i
			e.Runs = append(e.Runs, run)
		}
		last := &e.Runs[len(e.Runs)-1]
		last.To, last.Tokens = i+1, last.Tokens+int(t.counts[i])
	}
	return e
}

// fail reports a fold that stored nothing.
func (f *fold) fail(ctx context.Context) {
	o := f.outcome
	o.Steps, o.DurationMS = nil, time.Since(f.began).Milliseconds()
	if f.advice != nil {
		o.Checkpoint = f.advice.Checkpoint
	}
	if o.Reasons == nil {
		o.Reasons = []string{"too_little_freed"}
	}
	e := f.describe(o, f.trigger())
	e.ID, e.Result, e.Summary = "", Failed, ""
	f.announce(ctx, e)
}

// fates tells what a plan and its view make of each message.
func (t *Turn) fates(p *plan, v view) func(i int) Run {
	if p == nil {
		return func(int) Run { return Run{Fate: Kept, Why: "recent"} }
	}
	shows, cut, carried := v.shows(), t.cutIndex(p), t.carried(p)
	return func(i int) Run {
		it := t.items[i]
		change, edited := p.Edits[it.Ordinal]
		switch {
		case i != carried && !shows(i) && i >= cut:
			return Run{Fate: Pruned, Why: "signed reasoning"}
		case i != carried && !shows(i) && p.Custom:
			return Run{Fate: Folded, Why: "custom compactor"}
		case i != carried && !shows(i) && it.Ordinal < p.Summary.Through:
			return Run{Fate: Folded, Why: "summarized"}
		case i != carried && !shows(i):
			return Run{Fate: Folded, Why: "dropped, with a digest"}
		case edited && it.Chained && change.Pruned != nil:
			return Run{Fate: Pruned, Why: "large old tool output"}
		case edited && it.Chained:
			return Run{Fate: Pruned, Why: "cut to fit"}
		case i < t.head:
			return Run{Fate: Kept, Why: "head"}
		case i == carried:
			return Run{Fate: Kept, Why: "latest user message"}
		case i < cut && it.Role == history.System:
			return Run{Fate: Kept, Why: "system message"}
		}
		return Run{Fate: Kept, Why: "recent"}
	}
}
