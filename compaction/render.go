package compaction

import (
	"encoding/binary"

	"github.com/zeebo/xxh3"

	"github.com/pleat/pleat/history"
)

// A rendered message is ready to send. If raw is nil it is the client's own.
type rendered struct {
	raw     []byte
	tokens  int
	dropped bool
}

// A renderKey covers all that a rendered message is made from.
type renderKey struct {
	seed                     [32]byte
	message, change, context xxh3.Uint128
}

func (t *Turn) cached(key renderKey, render func() rendered) rendered {
	key.seed = t.seed
	r, ok := t.engine.renders.Get(key)
	if !ok {
		r = render()
		t.engine.renders.Add(key, r, cap(r.raw)+160)
	}
	return r
}

// render applies a plan to message i.
func (t *Turn) render(p *plan, i int) rendered { return t.renderQuoting(p, i, 0) }

// renderQuoting also adds up to quoteBudget tokens of the folded text that the message asks about.
func (t *Turn) renderQuoting(p *plan, i, quoteBudget int) rendered {
	it, same := t.items[i], rendered{tokens: int(t.counts[i])}
	change, edited := p.Edits[it.Ordinal]
	edited = edited && it.Chained
	unsign := it.Signed && it.Ordinal < p.SignedFrom
	quote := quoteBudget > 0
	if !edited && !unsign && !quote {
		return same
	}
	// The chain stands for the earlier messages, which tell command output from a user's text and supply the quotes.
	key := renderKey{message: it.Hash, context: xxh3.Hash128(it.Chain[:])}
	inputs := []int{change.OutputCap, change.TextCap, bit(change.NoMedia), bit(unsign), bit(p.Commands), quoteBudget}
	if quote {
		inputs = append(inputs, p.Cut, p.Carry)
	}
	key.change = hashInts(append(inputs, change.Pruned...))
	return t.cached(key, func() rendered {
		m := t.Request.Message(i)
		e := m.Edit()
		if edited {
			change.apply(e, m, t.isCommandOutput(p, i))
		}
		if unsign && removeSigned(e, m) == len(m.Parts) {
			return rendered{dropped: true}
		}
		if quote {
			if quotes := t.recall(p, i, quoteBudget); quotes != "" {
				e.Append(quotes)
			}
		}
		if raw := e.Bytes(); raw != nil {
			return t.measure(raw)
		}
		return same
	})
}

// renderForeign counts a message that the client never sent.
func (t *Turn) renderForeign(raw []byte) rendered {
	return t.cached(renderKey{context: xxh3.Hash128(raw)}, func() rendered { return t.measure(raw) })
}

func (t *Turn) measure(raw []byte) rendered {
	if raw == nil {
		return rendered{}
	}
	return rendered{raw: raw, tokens: t.Counter.Message(t.decode(raw))}
}

// decode reads a message that is known to be valid JSON.
func (t *Turn) decode(raw []byte) *history.Message {
	m, err := t.Request.Dialect.Decode(raw)
	if err != nil {
		panic("compaction: an edit broke a message: " + err.Error())
	}
	return m
}

func hashInts(values []int) xxh3.Uint128 {
	b := make([]byte, 0, 64)
	for _, v := range values {
		b = binary.AppendVarint(b, int64(v))
	}
	return xxh3.Hash128(b)
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
