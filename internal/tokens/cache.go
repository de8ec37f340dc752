package tokens

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

const (
	cacheSets  = 1 << 17
	countMask  = 1<<8 - 1
	shortPiece = 16 // a piece under this size fits in two words
)

// A cache remembers the counts of recent pieces, without locks: a slot is one
// word, holding the top 56 bits of a piece's hash over its count. The hash is
// seeded at random, so no text can be written to collide.
type cache struct {
	seed maphash.Seed
	keys [2]uint64
	sets [cacheSets][2]atomic.Uint64 // the newer slot first
}

func newCache() *cache {
	return &cache{seed: maphash.MakeSeed(), keys: [2]uint64{rand.Uint64(), rand.Uint64()}}
}

func (c *cache) hash(piece string) uint64 {
	switch n := len(piece); {
	case n < 8:
		return c.hashShort(pack(piece), 0, n)
	case n < shortPiece:
		return c.hashShort(load64(piece, 0), load64(piece, n-8)>>(8*uint(shortPiece-n)), n)
	}
	return maphash.String(c.seed, piece)
}

// prefixMasks[n] keeps the first n bytes of two words.
var prefixMasks = func() (masks [shortPiece][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// hashShort hashes the short piece that is the first size bytes of two words.
func (c *cache) hashShort(first, second uint64, size int) uint64 {
	mask := &prefixMasks[uint(size)%shortPiece]
	hi, lo := bits.Mul64(first&mask[0]^c.keys[0], second&mask[1]^uint64(size)<<56^c.keys[1])
	return hi ^ lo
}

func (c *cache) get(hash uint64) (count int, ok bool) {
	// XOR with the tag leaves just the count in a slot that matches, and a huge
	// number in one that does not.
	set, tag := &c.sets[hash%cacheSets], hash&^countMask
	n := min(set[0].Load()^tag, set[1].Load()^tag)
	return int(n), n-1 < countMask
}

func (c *cache) put(hash uint64, count int) {
	if count <= countMask {
		set := &c.sets[hash%cacheSets]
		set[1].Store(set[0].Swap(hash&^countMask | uint64(count)))
	}
}
