package history

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/pleat/pleat/internal/lru"
)

// A Memo remembers the messages of earlier requests, without their text, so
// that a turn pays to parse, fingerprint and count only what is new in it.
//
// Samples of a body merely suggest where to look. A remembered message is used
// only if a keyed hash of all its bytes matches, so a Memo never changes a result.
type Memo struct {
	items  *lru.Cache[uint64, []*Item]
	counts *lru.Cache[countKey, int]
}

type countKey struct {
	message xxh3.Uint128
	counter uint32
}

// NewMemo returns a Memo that holds about maxBytes at most.
func NewMemo(maxBytes int) *Memo {
	return &Memo{lru.NewFading[uint64, []*Item](maxBytes * 7 / 8), lru.NewFading[countKey, int](maxBytes / 8)}
}

const (
	sampleSize = 128
	itemBytes  = 200 // an Item and what points to it
)

// What a sample is the start of. Samples within a list are told apart by their offset.
const (
	asField = iota
	asMessage
)

var (
	hashSeed   = rand.Uint64()
	sampleSeed = maphash.MakeSeed()
)

func hash(b []byte) xxh3.Uint128 { return xxh3.Hash128Seed(b, hashSeed) }

// begins reports whether data starts with the item's bytes.
func (it *Item) begins(data []byte) bool {
	// Only a number can be the start of a longer value, and none is worth remembering.
	return it.Size <= len(data) && (data[0] == '{' || data[0] == '[' || data[0] == '"') && hash(data[:it.Size]) == it.Hash
}

// A memory is one owner's part of a Memo.
type memory struct {
	*Memo
	scope uint64
}

func (m *Memo) of(owner uint64, d Dialect) memory {
	return memory{m, owner ^ maphash.String(sampleSeed, string(d))}
}

func (m memory) key(sample []byte, place int) uint64 {
	return xxh3.HashSeed(sample[:sampleSize], m.scope+uint64(place))
}

// single returns the remembered value that data begins with, or nil.
func (m memory) single(data []byte, as int) *Item {
	if m.Memo == nil || len(data) < sampleSize {
		return nil
	}
	if found, ok := m.items.Get(m.key(data, as)); ok && found[0].begins(data) {
		return found[0]
	}
	return nil
}

func (m memory) rememberSingle(data []byte, as int, it *Item) {
	if m.Memo != nil && len(data) >= sampleSize {
		m.items.Add(m.key(data, as), []*Item{it}, itemBytes)
	}
}

// list suggests the items of a history, given the body from its second message
// on. The first is left out because a system prompt often has a clock in it.
func (m memory) list(data []byte) []*Item {
	if m.Memo == nil {
		return nil
	}
	for at := sampleBelow(len(data) + 1); at > 0; at = sampleBelow(at) {
		if found, ok := m.items.Get(m.key(data[at-sampleSize:], at)); ok {
			return found
		}
	}
	return nil
}

// remember files a history under its last two samples that precede the newest
// message, which is the one that clients change.
func (m memory) remember(r *Request) {
	m.rememberSingle(r.Raw(0), asMessage, r.Items[0])
	if m.Memo == nil || len(r.Items) < 2 {
		return
	}
	data := r.Body[r.starts[1]:r.starts[len(r.Items)-1]]
	for at, n := sampleBelow(len(data)+1), 0; at > 0 && n < 2; at, n = sampleBelow(at), n+1 {
		m.items.Add(m.key(data[at-sampleSize:], at), r.Items, len(r.Items)*itemBytes/2)
	}
}

// sampleBelow returns the largest offset under n at which a sample ends, or 0.
// There are four such offsets to each doubling.
func sampleBelow(n int) int {
	if n <= sampleSize {
		return 0
	}
	shift := bits.Len(uint(n-1)) - 3
	return (n - 1) >> shift << shift
}

// A Counter counts a message's tokens. It must be comparable, long-lived and
// safe for concurrent use, and its count must depend on the message alone.
type Counter interface {
	Message(*Message) int
}

var (
	counterNumbers sync.Map
	lastCounter    atomic.Uint32
)

func numberOf(c Counter) uint32 {
	n, ok := counterNumbers.Load(c)
	if !ok {
		n, _ = counterNumbers.LoadOrStore(c, lastCounter.Add(1))
	}
	return n.(uint32)
}

// Tokens returns the count of each message, counting only those not seen before.
func (r *Request) Tokens(c Counter) []int32 {
	number := numberOf(c)
	counts := make([]int32, len(r.Items))
	var uncounted []int
	size := 0
	for i, it := range r.Items {
		if packed := it.tokens.Load(); uint32(packed>>32) == number {
			counts[i] = int32(packed)
		} else {
			uncounted, size = append(uncounted, i), size+it.Size
		}
	}
	each(len(uncounted), size, func(j int) {
		i := uncounted[j]
		counts[i] = int32(r.count(i, c, number))
		r.Items[i].tokens.Store(uint64(number)<<32 | uint64(counts[i]))
	})
	return counts
}

// count spares recounting a long message that has moved, as when a client
// drops its own oldest ones.
func (r *Request) count(i int, c Counter, number uint32) int {
	const worthRemembering = 512
	if r.memo == nil || r.Items[i].Size < worthRemembering {
		return c.Message(r.Message(i))
	}
	key := countKey{r.Items[i].Hash, number}
	n, ok := r.memo.counts.Get(key)
	if !ok {
		n = c.Message(r.Message(i))
		r.memo.counts.Add(key, n, 0)
	}
	return n
}
