package compaction

import (
	"encoding/binary"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/digest"
)

const mediaNote = "[An image or file was removed here to save context.]"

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
func (t *Turn) render(p *plan, i int) rendered {
	it, same := t.items[i], rendered{tokens: int(t.counts[i])}
	change, edited := p.Edits[it.Ordinal]
	edited = edited && it.Chained
	unsign := it.Signed && it.Ordinal < p.SignedFrom
	quote := it.Role == history.User && p.RecallBudget > 0 && p.Cut > 0 && it.Ordinal >= max(p.RecallFrom, p.Cut)
	if !edited && !unsign && !quote {
		return same
	}
	key := renderKey{message: it.Hash}
	if edited {
		key.change = hashInts(append([]int{change.OutputCap, change.TextCap, flag(change.NoMedia), flag(unsign), flag(p.Commands)}, change.Pruned...))
	}
	if quote {
		key.context = xxh3.Hash128Seed(it.Chain[:], hashInts([]int{p.Cut, p.Carry, p.RecallBudget, flag(p.Commands)}).Lo)
	}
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
			if quotes := t.recall(p, i); quotes != "" {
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

func removeSigned(e *history.Editor, m *history.Message) (removed int) {
	for p := range m.All(history.Reasoning) {
		if p.Signed && e.Remove(p) {
			removed++
		}
	}
	return removed
}

// outputsOf returns the content of each tool result in a message that is not the model's own.
func outputsOf(m *history.Message, commandOutput bool) (outputs []*history.Part) {
	if commandOutput {
		return []*history.Part{{Kind: history.Result, Parts: m.Parts}}
	}
	if m.Role == history.Assistant {
		return nil
	}
	return slices.Collect(m.All(history.Result))
}

func (c edit) apply(e *history.Editor, m *history.Message, commandOutput bool) {
	for n, output := range outputsOf(m, commandOutput) {
		if slices.Contains(c.Pruned, n) {
			prune(e, output)
		} else {
			shorten(e, output.Parts, c.OutputCap, c.NoMedia)
		}
	}
	if m.Role == history.User && !commandOutput {
		shorten(e, m.Parts, c.TextCap, c.NoMedia)
	}
}

func prune(e *history.Editor, output *history.Part) {
	placed := false
	for i := range output.Parts {
		switch p := &output.Parts[i]; {
		case isMedia(p):
			e.Replace(p, mediaNote)
		case p.Kind != history.Text || p.Text == "":
		case !placed:
			placed = true
			if text := output.Output(); len(text) > placeholderSize {
				e.SetText(p, digest.Placeholder(text))
			} else {
				placed = false // it was the media that made this result large
			}
		case !e.Remove(p):
			e.SetText(p, "…")
		}
	}
}

// placeholderSize is about the most that a placeholder takes.
const placeholderSize = 400

// shorten leaves about size bytes of the parts' text, shared out by length.
func shorten(e *history.Editor, parts []history.Part, size int, noMedia bool) {
	total := 0
	for i := range parts {
		if parts[i].Kind == history.Text {
			total += len(parts[i].Text)
		}
	}
	for i := range parts {
		switch p := &parts[i]; {
		case isMedia(p) && noMedia:
			e.Replace(p, mediaNote)
		case p.Kind == history.Text && size > 0 && total > size:
			// A short part beside a long one is often the request itself, so it is spared.
			if short := digest.Abridge(p.Text, max(size*len(p.Text)/total, size/2/len(parts))); short != p.Text {
				e.SetText(p, short)
			}
		}
	}
}

func isMedia(p *history.Part) bool { return p.Kind == history.Image || p.Kind == history.File }

func hashInts(values []int) xxh3.Uint128 {
	b := make([]byte, 0, 64)
	for _, v := range values {
		b = binary.AppendVarint(b, int64(v))
	}
	return xxh3.Hash128(b)
}

func flag(b bool) int {
	if b {
		return 1
	}
	return 0
}
