package estimate

import (
	"bytes"
	"math/rand/v2"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/zeebo/xxh3"

	"github.com/pleat/pleat/history"
)

// Preamble returns the tokens in all of r but its messages: a top-level system
// prompt, tools, the response schema, and what the provider adds to any prompt.
func (c *Counter) Preamble(r *history.Request) int {
	tools := c.remember(toolsField, r.Tools, c.countTools)
	format := c.remember(formatField, r.Format, c.countFormat)
	n := c.request + tools + format + c.remember(systemField, r.System, c.countSystem) + c.openReasoning(r)
	if tools > 0 {
		n += c.remember(choiceField, r.ToolChoice, c.countChoice)
	}
	if bytes.Contains(r.Thinking, []byte(`"enabled"`)) {
		n += c.thinking
	}
	if tools+format == 0 || !c.sharedSystem {
		return n
	}
	if len(r.Items) == 0 || r.Items[0].Role != history.System {
		return n + c.message
	}
	// A blank line joins them to the system message, and may merge with its last token.
	return n + c.remember(jointField, r.Raw(0), func([]byte) int {
		text := r.Message(0).Text()
		end := text[max(0, len(text)-32):]
		return c.Text(end+"\n\n") - c.Text(end)
	})
}

// openReasoning counts the reasoning items since the user last spoke, on a model
// that drops them when the turn ends: an item cannot tell by itself whether it
// counts. It stops at the newest few, because a preamble has to hold for every
// view of the request, and a fold may remove the older ones.
func (c *Counter) openReasoning(r *history.Request) (n int) {
	if c.keepsThinking || r.Dialect != history.Responses {
		return 0
	}
	for i, left := len(r.Items)-1, 4; i >= 0 && left > 0 && r.Items[i].Role != history.User; i-- {
		if item := r.Items[i]; item.Role == history.Assistant && !item.Chained { // bare reasoning
			for p := range r.Message(i).All(history.Reasoning) {
				n += c.reasoning(p)
			}
			left--
		}
	}
	return n
}

// A field is a part of a request that clients resend unchanged on every turn.
type field uint8

const (
	systemField field = iota
	toolsField
	choiceField
	formatField
	jointField
)

type fieldKey struct {
	counter *Counter
	field   field
	hash    xxh3.Uint128
}

var (
	fieldCounts, _ = lru.New[fieldKey, int](4096) // Only a size under 1 fails.
	fieldSeed      = rand.Uint64()
)

// remember returns count(raw), from memory if raw was seen lately.
func (c *Counter) remember(f field, raw []byte, count func([]byte) int) int {
	if len(raw) == 0 {
		return 0
	}
	key := fieldKey{c, f, xxh3.Hash128Seed(raw, fieldSeed)}
	n, ok := fieldCounts.Get(key)
	if !ok {
		n = count(raw)
		fieldCounts.Add(key, n)
	}
	return n
}

// countSystem counts a string, or a list of text blocks.
func (c *Counter) countSystem(raw []byte) int {
	n := c.Text(decode[string](raw))
	for _, block := range decode[[]struct{ Text string }](raw) {
		n += c.Text(block.Text)
	}
	if n > 0 && c.typeScript {
		n += c.message
	}
	return n
}
