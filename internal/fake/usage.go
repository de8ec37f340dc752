package fake

import (
	"crypto/sha256"
	"encoding/binary"
	"io"

	"github.com/pleat/pleat/internal/tokens"
)

const (
	replyTokens   = 3  // what primes the reply
	framingTokens = 4  // a message's role and delimiters
	imageTokens   = 85 // an image at OpenAI's low detail

	maxCachedPrefixes = 1 << 20
)

// A digest identifies a sequence of strings.
type digest [sha256.Size]byte

// extend returns the digest of d's sequence followed by fields.
func (d digest) extend(fields ...string) digest {
	h := sha256.New()
	h.Write(d[:])
	for _, field := range fields {
		h.Write(binary.AppendUvarint(nil, uint64(len(field))))
		_, _ = io.WriteString(h, field)
	}
	return digest(h.Sum(nil))
}

// headDigest covers the system prompt and the tools.
func headDigest(c *Conversation) digest {
	d := digest{}.extend(c.System)
	for _, t := range c.Tools {
		d = d.extend(t.Name, t.Description, string(t.Schema))
	}
	return d
}

// withMessage extends d by all of m but its thinking.
func (d digest) withMessage(m Message) digest {
	d = d.extend(append([]string{string(m.Role), m.CallID, m.Text}, m.Images...)...)
	for _, c := range m.Calls {
		d = d.extend(c.ID, c.Name, c.Arguments)
	}
	return d
}

func messageTokens(m Message) int {
	n := tokens.O200k.Count(m.Text) + tokens.O200k.Count(m.Thinking) + imageTokens*len(m.Images)
	for _, c := range m.Calls {
		n += tokens.O200k.Count(c.Name) + tokens.O200k.Count(c.Arguments)
	}
	return n
}

// A prefix is the start of a prompt, up to the end of a message.
type prefix struct {
	key    digest
	tokens int
}

// measure returns call's prefixes: that of no messages, of one, and so on to the whole prompt.
func (p *Provider) measure(call *Call) []prefix {
	key := headDigest(&call.Conversation).extend(credential(call.Header), call.Model)
	n := replyTokens
	if call.System != "" {
		n += framingTokens + tokens.O200k.Count(call.System)
	}
	for _, t := range call.Tools {
		n += tokens.O200k.Count(t.Name) + tokens.O200k.Count(t.Description) + tokens.O200k.Count(string(t.Schema))
	}
	prefixes := []prefix{{key, p.scale(n)}}
	for _, m := range call.Messages {
		key = key.withMessage(m).extend(m.Thinking)
		n += framingTokens + messageTokens(m)
		prefixes = append(prefixes, prefix{key, p.scale(n)})
	}
	return prefixes
}

// A promptCache remembers the prefixes that it has seen, and starts afresh when it is full.
type promptCache struct {
	seen map[digest]bool
}

// use stores prefixes and returns the tokens of the longest that was there already.
func (c *promptCache) use(prefixes []prefix) (cached int) {
	if c.seen == nil || len(c.seen) > maxCachedPrefixes {
		c.seen = make(map[digest]bool)
	}
	for _, p := range prefixes {
		if c.seen[p.key] {
			cached = p.tokens
		}
		c.seen[p.key] = true
	}
	return cached
}
