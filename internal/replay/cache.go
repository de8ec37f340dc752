package replay

import (
	"hash/maphash"

	"github.com/zeebo/xxh3"

	"github.com/pleat/pleat/history"
)

// minCached is the shortest prefix, in tokens, that OpenAI and Anthropic cache.
const minCached = 1024

// A promptCache is a provider's cache of prompt prefixes, in whole messages.
// Nothing in it expires. The zero value is empty.
type promptCache struct {
	seen map[uint64]bool
	keys []uint64 // scratch
}

var prefixSeed = maphash.MakeSeed()

// use stores the prefixes of r, and returns how many messages the longest one
// that was there already has, or -1 if not even the tools and system prompt were.
func (c *promptCache) use(r *history.Request) (messages int) {
	type link struct {
		before  uint64
		message xxh3.Uint128
	}
	if c.seen == nil {
		c.seen = map[uint64]bool{}
	}
	c.keys = append(c.keys[:0], maphash.Comparable(prefixSeed, link{xxh3.Hash(r.Tools), xxh3.Hash128(r.System)}))
	for i, item := range r.Items {
		c.keys = append(c.keys, maphash.Comparable(prefixSeed, link{c.keys[i], item.Hash}))
	}
	for messages = len(r.Items); messages >= 0 && !c.seen[c.keys[messages]]; messages-- {
		c.seen[c.keys[messages]] = true
	}
	return messages
}
