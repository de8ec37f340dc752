package fake

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A binding is what a thinking block is bound to at one point in a history.
//
// Its signature is the block's own mark, which covers its text and the prefix
// without any thinking, followed by the mark of the block before it. So blocks
// may be removed from the oldest end, but not from the middle.
type binding struct {
	prefix   digest
	previous string // the mark of the latest block, if there is one
}

func (b binding) mark(thinking string) string {
	d := b.prefix.extend(thinking)
	return fmt.Sprintf("%x", d[:12])
}

func (b binding) after(m Message) binding {
	if m.Signature != "" {
		b.previous = b.mark(m.Thinking)
	}
	b.prefix = b.prefix.withMessage(m)
	return b
}

// sign returns the signature of thinking written in reply to c.
func sign(c *Conversation, thinking string) string {
	b := binding{prefix: headDigest(c)}
	for _, m := range c.Messages {
		b = b.after(m)
	}
	return b.mark(thinking) + "/" + b.previous
}

func (p *Provider) checkSignatures(call *Call) error {
	switch {
	case call.Stateful, call.Dialect == Responses: // OpenAI drops stale reasoning and carries on.
		return nil
	case p.Unbound && p.Think && call.Dialect == Messages:
		return checkOpenLoop(call.Messages)
	case p.Unbound:
		return nil
	}
	b := binding{prefix: headDigest(&call.Conversation)}
	for i, m := range call.Messages {
		if m.Thinking != "" || m.Signature != "" {
			mark, previous, _ := strings.Cut(m.Signature, "/")
			if mark != b.mark(m.Thinking) || b.previous != "" && b.previous != previous {
				return fmt.Errorf("messages.%d.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation", i)
			}
		}
		b = b.after(m)
	}
	return nil
}

func checkOpenLoop(msgs []Message) error {
	for _, m := range slices.Backward(msgs) {
		if m.Role == RoleTool {
			continue
		}
		if len(m.Calls) > 0 && m.Signature == "" {
			return errors.New("messages: when `thinking` is enabled, a final `assistant` message must start with a thinking block")
		}
		break
	}
	return nil
}
