package compaction

import (
	"slices"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/digest"
	"github.com/pleat/pleat/internal/recall"
)

// recallReach is the most bytes of folded text that are searched, newest first.
const recallReach = 16 << 20

// An indexKey covers the folded messages and what decides which are indexed.
type indexKey struct {
	place
	carry    int
	commands bool
}

// quoteBudget returns the tokens of quotes that message i may get, if those
// between the head and it take used. It depends on nothing that comes later.
func (t *Turn) quoteBudget(p *plan, i, used int) int {
	const fence = 48
	if it := t.items[i]; it.Role != history.User || p.Cut == 0 || it.Ordinal < p.RecallFrom {
		return 0
	}
	return max(min(p.RecallBudget, p.RecallRoom-used-int(t.counts[i])-fence), 0)
}

// recall returns the folded passages that user message i asks about, or "".
func (t *Turn) recall(p *plan, i, budget int) string {
	question := t.Request.Message(i).Text()
	if !recall.Asks(question) || t.isCommandOutput(p, i) {
		return ""
	}
	quotes := t.index(p).Quote(question, budget, t.Counter.Text)
	if quotes == "" {
		return ""
	}
	return digest.Fence("recall", `about="folded passages that may bear on the message above; quoted automatically, not by the user"`, quotes)
}

func (t *Turn) index(p *plan) *recall.Index {
	cut, carried := t.cutIndex(p), t.carried(p)
	key := indexKey{place{t.seed, t.items[cut-1].Chain}, p.Carry, p.Commands}
	if index, ok := t.engine.indexes.Get(key); ok {
		return index
	}
	var sources []recall.Source
	for i, size := cut-1, 0; i >= t.head && size < recallReach; i-- {
		if i == carried || t.items[i].Role != history.Assistant && !t.isFromUser(p, i) {
			continue
		}
		m := t.Request.Message(i)
		if text := m.Text(); text != "" {
			sources = append(sources, recall.Source{Number: t.items[i].Ordinal + 1, Speaker: m.Role.String(), Name: m.Name, Text: text})
			size += len(text)
		}
	}
	slices.Reverse(sources)
	index := recall.NewIndex(sources)
	t.engine.indexes.Add(key, index, index.Size())
	return index
}
