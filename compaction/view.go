package compaction

import (
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/pleat/pleat/history"
)

// A view is a plan applied to one request. Its sizes are estimates.
type view struct {
	entries []history.Entry // nil if there is no plan; Index is -1 for a message that the client never sent
	tokens  []int           // of each entry
	total   int
	// fixed is what the head and the tools take, without the digest.
	fixed   int
	changed bool
}

// cutIndex returns the index at which a plan's tail starts.
func (t *Turn) cutIndex(p *plan) int {
	i := max(t.Request.Index(p.Cut), t.head)
	for p.Cut > 0 && i < len(t.items) && t.items[i].Role != history.Assistant {
		i++ // the newest group was dropped, however many results this request gives it
	}
	return i
}

// carried returns the index of the user message that follows the digest, or -1.
// The latest one is carried even if the plan did not foresee it, since what
// comes after a boundary's position may differ between requests.
func (t *Turn) carried(p *plan) int {
	cut := t.cutIndex(p)
	if !slices.ContainsFunc(t.items[cut:], func(it *history.Item) bool { return it.Role == history.User }) {
		if i := t.latestUser(p); i >= 0 && !p.replaces(t.items[i].Ordinal) {
			return i
		}
	}
	if i := t.chained(p.Carry); p.Carry > 0 && t.items[i].Role == history.User && i < cut {
		return i
	}
	return -1
}

func (t *Turn) build(p *plan) view {
	if p == nil {
		v := view{total: t.whole, fixed: t.preamble}
		for _, n := range t.counts[:t.head] {
			v.fixed += int(n)
		}
		return v
	}
	cut := t.cutIndex(p)
	size := t.head + len(p.Replacement) + len(t.items) - cut + 1
	v := view{total: t.preamble, changed: cut > t.head, entries: make([]history.Entry, 0, size), tokens: make([]int, 0, size)}
	t.addHead(&v, p)
	for i := t.head; i < cut; i++ {
		if p.keptAmongFolded(t.items[i]) {
			v.add(i, t.render(p, i))
		}
	}
	for _, r := range p.Replacement {
		if r.Raw != nil {
			v.add(-1, t.renderForeign(r.Raw))
			continue
		}
		for i := t.Request.Index(r.Ordinal); i <= t.chained(r.Ordinal); i++ { // with its reasoning
			v.add(i, t.render(p, i))
		}
	}
	for i := cut; i < len(t.items); i++ {
		v.add(i, t.renderQuoting(p, i, t.quoteBudget(p, i, v.total-v.fixed)))
	}
	return v
}

func (v *view) add(i int, r rendered) {
	v.changed = v.changed || r.raw != nil || r.dropped
	if !r.dropped {
		v.entries, v.tokens = append(v.entries, history.Entry{Index: i, Raw: r.raw}), append(v.tokens, r.tokens)
		v.total += r.tokens
	}
}

// addHead adds the head, with the digest at the end of its last user message.
func (t *Turn) addHead(v *view, p *plan) {
	host := -1
	for i := range t.head {
		if v.add(i, t.render(p, i)); t.items[i].Role == history.User {
			host = len(v.entries) - 1
		}
	}
	v.fixed = v.total
	carried := t.carried(p)
	if p.Digest == "" && carried < 0 {
		return
	}
	if host < 0 {
		v.add(-1, t.renderForeign(t.Request.Dialect.NewUser("").Raw))
		host = len(v.entries) - 1
	}
	own, latest := t.rawOf(v.entries[host]), []byte(nil)
	if carried >= 0 {
		latest = t.rawOf(history.Entry{Index: carried, Raw: t.render(p, carried).raw})
	}
	key := renderKey{message: xxh3.Hash128(own), change: xxh3.HashString128(p.Digest), context: xxh3.Hash128(latest)}
	r := t.cached(key, func() rendered {
		e := t.decode(own).Edit()
		if p.Digest != "" {
			e.Append(p.Digest)
		}
		if latest != nil {
			e.AppendContent(t.decode(latest))
		}
		return t.measure(e.Bytes())
	})
	if r.raw != nil {
		v.total += r.tokens - v.tokens[host]
		v.entries[host].Raw, v.tokens[host], v.changed = r.raw, r.tokens, true
	}
}

func (t *Turn) rawOf(e history.Entry) []byte {
	if e.Raw != nil {
		return e.Raw
	}
	return t.Request.Raw(e.Index)
}

// tokensFrom returns the size of the view's messages from index i on.
func (v view) tokensFrom(i int) (sum int) {
	for j := len(v.entries) - 1; j >= 0 && v.entries[j].Index >= i; j-- {
		sum += v.tokens[j]
	}
	return sum
}

// shows reports whether the view holds message i, whole or not.
func (v view) shows() func(i int) bool {
	indexes := make([]int, len(v.entries))
	for j, e := range v.entries {
		indexes[j] = e.Index
	}
	slices.Sort(indexes)
	return func(i int) bool {
		_, found := slices.BinarySearch(indexes, i)
		return found
	}
}
