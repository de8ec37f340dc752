package compaction

import (
	"slices"
	"sort"

	"github.com/pleat/pleat/history"
)

const lastResortName = "last_resort"

// fitAnchors cuts the anchors if they alone are over the limit, and reports
// whether the request can then fit. Doing that before the steps spares the
// history that would otherwise be dropped in vain.
func (f *fold) fitAnchors() bool {
	if f.fits() {
		return true
	}
	bare := f.bare(f.newest())
	if bare.fits() {
		return true
	}
	reason := "message_cut"
	if !bare.cutAnchors() { // the model's own output is too long, and that is never edited
		if bare, reason = f.bare(len(f.items)), "newest_dropped"; !bare.fits() && !bare.cutAnchors() {
			return false
		}
		f.starts = append(slices.Clip(f.starts), len(f.items))
	}
	for ordinal, change := range bare.next.Edits {
		f.next.Edits[ordinal] = change
	}
	f.budget = f.Turn.budget(f.build(&f.next))
	f.settle()
	f.resorted(reason)
	return true
}

// bare returns a copy of the fold that shows only the anchors and a marker.
func (f *fold) bare(cut int) *fold {
	b := *f
	b.next = f.next.clone()
	b.cutAt(cut)
	b.next.RecallBudget, b.next.SystemFrom = 0, b.next.Cut
	b.settleWithin(allowances{})
	return &b
}

// cutAnchors shortens a bare fold until it fits, and reports whether it does.
// Each cut goes well under the limit, so that the conversation can go on.
func (f *fold) cutAnchors() bool {
	limit := f.budget.limit
	var head, all []int
	for _, e := range f.after.entries {
		if e.Index >= 0 && f.items[e.Index].Chained {
			if all = append(all, e.Index); e.Index < f.head {
				head = all
			}
		}
	}
	if i := f.carried(&f.next); i >= 0 {
		all = append(all, i)
	}
	capText := func(c *edit, size int) { c.TextCap = size }
	capOutput := func(c *edit, size int) { c.OutputCap = size }
	total := func(v view) int { return v.total }
	cutOutput := func() {
		if !f.fits() {
			f.shrink(all, capOutput, total, f.after.fixed+(limit-f.after.fixed)*3/10)
		}
	}
	if f.after.fixed > limit*19/20 {
		f.shrink(head, capText, func(v view) int { return v.fixed }, limit*3/4)
	}
	cutOutput()
	for _, i := range all {
		if !f.fits() && f.items[i].Media {
			f.edit(i, func(c *edit) { c.NoMedia = true })
			f.after = f.build(&f.next)
		}
	}
	cutOutput() // without the media, that may now be enough
	if !f.fits() {
		f.shrink(all, func(c *edit, size int) { c.TextCap, c.OutputCap = size, size }, total, limit*3/4)
	}
	return f.fits()
}

// shrink caps the messages at the largest size that brings the measure under
// goal, or failing that, well towards the least that it can be. It cuts nothing
// if even that is over the limit, as the excess then lies elsewhere.
func (f *fold) shrink(messages []int, set func(*edit, int), measure func(view) int, goal int) {
	const smallest, step = 64, 64
	original, whole := f.next.Edits, f.after
	capAt := func(size int) int {
		f.next.Edits = original
		f.next = f.next.clone()
		for _, i := range messages {
			if f.items[i].Size > size && f.items[i].Role != history.Assistant && f.items[i].Role != history.System {
				f.edit(i, func(c *edit) { set(c, size) })
			}
		}
		f.after = f.build(&f.next)
		return measure(f.after)
	}
	floor := capAt(smallest)
	if floor == measure(whole) || floor > f.budget.limit {
		f.next.Edits, f.after = original, whole
		return
	}
	goal = max(goal, floor+(f.budget.limit-floor)/4)
	over := sort.Search(f.budget.limit*8/step, func(n int) bool { return capAt(smallest+n*step) > goal })
	capAt(smallest + max(over-1, 0)*step)
}

func (f *fold) edit(i int, set func(*edit)) {
	change := f.next.Edits[f.items[i].Ordinal]
	set(&change)
	f.next.Edits[f.items[i].Ordinal] = change
}

// cramped reports that the view is over the limit, or was and is left with less than room under it.
func (f *fold) cramped(room int) bool {
	return !f.fits() || f.view.total > f.budget.limit && f.budget.limit-f.after.total < room
}

// lastResort makes the view fit when the steps have not. It also acts when they
// have freed so little that the next turn would have to fold again.
func (f *fold) lastResort() {
	worthwhile := f.budget.worthwhile(f.after)
	if f.cramped(worthwhile / 2) {
		f.dropOldestGroups()
	}
	// With less than a worthwhile room nothing is drafted, so every fold would be waited for.
	if !f.fits() || f.cramped(worthwhile) && f.foldedSystemTokens() >= worthwhile {
		f.dropSystemMessages()
	}
	a := f.budget.allowances()
	for _, within := range []allowances{{summary: a.summary}, {summary: a.summary / summaryOverrun}, {}} {
		if !f.fits() {
			f.cutAt(f.newest())
			f.next.RecallBudget = 0
			f.settleWithin(within)
			f.resorted("digest_cut")
		}
	}
}

func (f *fold) dropOldestGroups() {
	fitted, was, before := f.fits(), f.next.clone(), f.after
	switch {
	case !f.foldToTarget(0):
	case fitted && f.after.total >= before.total:
		f.next, f.after = was, before
	default:
		f.resorted("oldest_dropped")
	}
}

// foldedSystemTokens returns the size of the system messages that are kept among the folded ones.
func (f *fold) foldedSystemTokens() (sum int) {
	for i, cut := f.head, f.cutIndex(&f.next); i < cut; i++ {
		if it := f.items[i]; it.Role == history.System && f.next.keptAmongFolded(it) {
			sum += int(f.counts[i])
		}
	}
	return sum
}

// dropSystemMessages drops the oldest folded system messages until the view is under the target.
func (f *fold) dropSystemMessages() {
	excess := f.after.total - f.budget.target
	for i, cut := f.head, f.cutIndex(&f.next); i < cut && excess > 0; i++ {
		if it := f.items[i]; it.Role == history.System && f.next.keptAmongFolded(it) {
			f.next.SystemFrom, excess = it.Ordinal+1, excess-int(f.counts[i])
			f.resorted("system_dropped")
		}
	}
	f.after = f.build(&f.next)
}

func (f *fold) resorted(reason string) {
	f.outcome.Steps = union(f.outcome.Steps, lastResortName)
	f.outcome.Reasons = union(f.outcome.Reasons, reason)
}
