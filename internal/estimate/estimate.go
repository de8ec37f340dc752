// Package estimate predicts the input tokens that a provider will count for a
// request: the sum of [Counter.Message] over its messages, and [Counter.Preamble].
package estimate

import (
	"sync"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/tokens"
)

const (
	// fileTokens is the allowance for a document, audio or video.
	fileTokens = 1500
	// parallelCalls is what OpenAI's wrapper around several calls adds.
	parallelCalls = 14

	// OpenAI's ciphertext has a fixed envelope, then grows with what it stands for.
	sealedEnvelope      = 1150
	sealedBytesPerToken = 6
)

// A Counter counts as one family of models does. It is safe for concurrent use.
type Counter struct {
	family
	tokens *tokens.Encoding
	image  *imageRule
}

var counters sync.Map // from counterKey to *Counter

type counterKey struct {
	family  *family
	image   *imageRule
	dialect history.Dialect
}

// For returns the counter for a model. Models that count alike share one, so
// there are few and they compare by pointer. An unknown model counts as GPT-4o.
func For(model string, d history.Dialect) *Counter {
	f := familyOf(model)
	key := counterKey{f, imageRuleOf(model, f), d}
	c, ok := counters.Load(key)
	if !ok {
		c, _ = counters.LoadOrStore(key, &Counter{family: f.in(d), tokens: f.encoding(), image: key.image})
	}
	return c.(*Counter)
}

// Text returns the tokens in plain text.
func (c *Counter) Text(text string) int {
	return (c.tokens.Count(text)*c.percent + 50) / 100
}

// Message returns the tokens that m adds to a request, wherever it stands.
func (c *Counter) Message(m *history.Message) int {
	if len(m.Parts) == 1 && m.Parts[0].Kind == history.Reasoning && !c.keepsThinking {
		return 0
	}
	n, calls, speaks, thinking := c.message, 0, false, 0
	for i := range m.Parts {
		switch p := &m.Parts[i]; p.Kind {
		case history.Reasoning:
			thinking += c.reasoning(p)
		case history.Call:
			n += c.toolCall(p)
			calls++
		default:
			n += c.content(p)
			speaks = speaks || p.Text != ""
		}
	}
	// Reasoning outlasts the answer only on some models, but all keep it while
	// its tool calls are open. See also [Counter.openReasoning].
	if c.keepsThinking || calls > 0 {
		n += thinking
	}
	if m.Name != "" && m.Role != history.Tool {
		n += 1 + c.Text(m.Name)
	}
	if m.Role == history.Assistant && speaks {
		n += c.answer
	}
	if c.typeScript && calls > 0 && speaks {
		n += c.message // The calls are a message of their own.
	}
	if c.typeScript && calls > 1 {
		n += parallelCalls
	}
	return n
}

func (c *Counter) content(p *history.Part) int {
	switch p.Kind {
	case history.Image:
		return c.image.count(p.Source, p.Detail == "low")
	case history.File:
		return fileTokens
	}
	n := c.Text(p.Text)
	for i := range p.Parts {
		n += c.content(&p.Parts[i])
	}
	return n
}

// reasoning counts the text of p, or what its ciphertext stands for if that is
// more. A signature stands for nothing.
func (c *Counter) reasoning(p *history.Part) int {
	if p.Signed {
		return c.Text(p.Text)
	}
	return max(c.Text(p.Text), (p.Sealed-sealedEnvelope)/sealedBytesPerToken)
}

// toolCall also counts the heading of the call's result, which repeats the name.
func (c *Counter) toolCall(p *history.Part) int {
	n := c.call + c.Text(p.Name)
	if !c.typeScript {
		return n + c.Text(p.Text)
	}
	return n + c.Text("functions."+p.Name) + c.Text(compact(p.Text))
}

// Request counts a whole request: its preamble and every message.
func (c *Counter) Request(r *history.Request) int {
	total := c.Preamble(r)
	for _, n := range r.Tokens(c) {
		total += int(n)
	}
	return total
}
