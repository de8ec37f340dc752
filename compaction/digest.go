package compaction

import (
	"slices"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/digest"
)

// ledgerReach is the most bytes of history that values are drawn from, newest first.
const ledgerReach = 4 << 20

// settle brings the carried message, the digest and the view into line with the plan.
func (f *fold) settle() { f.settleWithin(f.budget.allowances()) }

func (f *fold) settleWithin(a allowances) {
	p := &f.next
	cut := f.cutIndex(p)
	p.Carry = 0
	if i := f.latestUser(p); i >= 0 && i < cut && !p.replaces(f.items[i].Ordinal) {
		p.Carry = f.items[i].Ordinal
	}
	p.Digest = f.record(cut, a).String()
	f.after = f.build(p)
}

// record writes the digest. It reads no message past the position, which the boundary's key does not cover.
func (f *fold) record(cut int, a allowances) digest.Record {
	p, start := &f.next, f.items[f.head].Ordinal
	r := digest.Record{Carried: p.Carry > 0}
	if p.Cut > 0 {
		r.Folded = p.Cut - start
	}
	if a.summary > 0 {
		r.Summary = digest.Abridge(p.Summary.Text, a.summary*summaryOverrun*bytesPerToken)
		r.Unsummarized = max(p.Cut-max(p.Summary.Through, start), 0)
	}
	if p.Custom {
		if r.Summary == "" && !r.Carried {
			return digest.Record{}
		}
		return r
	}
	covered := min(cut, f.position+1)
	if a.instructions > 0 {
		said := f.entries(f.head, covered, func(i int) bool { return f.items[i].Ordinal != p.Carry && f.isFromUser(p, i) })
		r.Instructions = digest.Instructions(said, a.instructions, f.Counter.Text)
	}
	if a.files > 0 && f.includesFiles() {
		calls := f.entries(f.head, covered, func(i int) bool { return f.items[i].Role == history.Assistant })
		r.Files = digest.Files(calls, a.files, f.Counter.Text)
	}
	if a.values > 0 {
		r.Values = f.values(a.values + f.spare)
	}
	return r
}

const (
	// summaryOverrun is how many times its allowance a summary may take before it is abridged.
	summaryOverrun = 4
	bytesPerToken  = 4
)

func (f *fold) values(budget int) string {
	if f.ledger == nil {
		from, size := f.position+1, 0
		for from > f.head && size < ledgerReach {
			from--
			size += f.items[from].Size
		}
		chained := func(i int) bool { return f.items[i].Chained }
		f.ledger = digest.NewLedger(append(f.entries(0, f.head, chained), f.entries(from, f.position+1, chained)...), f.Counter.Text)
	}
	p, start := &f.next, f.items[f.head].Ordinal
	return f.ledger.Values(func(number int) bool {
		ordinal := number - 1
		if ordinal >= start && ordinal < p.Cut && ordinal != p.Carry {
			return false
		}
		_, edited := p.Edits[ordinal]
		return !edited
	}, budget)
}

func (f *fold) entries(from, to int, wanted func(i int) bool) (entries []digest.Entry) {
	for i := from; i < to; i++ {
		if wanted(i) {
			output := f.items[i].Role == history.Tool || f.isCommandOutput(&f.next, i)
			entries = append(entries, digest.Entry{Message: f.Request.Message(i), Number: f.items[i].Ordinal + 1, Output: output})
		}
	}
	return entries
}

func (f *fold) includesFiles() bool {
	return slices.ContainsFunc(f.Policy.Steps, func(s Step) bool {
		step, ok := s.(*Summarize)
		return ok && step.IncludeFiles
	})
}
