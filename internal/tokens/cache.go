package tokens

import (
	"hash/maphash"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
)

const (
	cacheSlots = 1 << 16
	countMask  = 1<<8 - 1
)

// A cache remembers the counts of recent pieces, without locks: a slot is one
// word, holding the top 56 bits of a piece's hash over its count. The hash is
// seeded at random, so no text can be written to collide.
type cache struct {
	seed     maphash.Seed
	xor, mul uint64
	slots    [cacheSlots]atomic.Uint64
}

func newCache() *cache {
	return &cache{seed: maphash.MakeSeed(), xor: rand.Uint64(), mul: rand.Uint64() | 1}
}

func (c *cache) hash(piece string) uint64 {
	return maphash.String(c.seed, piece)
}

// hashShort is a quicker hash, for the piece in the low size bytes of word.
// size is 1 to 7.
func (c *cache) hashShort(word uint64, size int) uint64 {
	key := word<<((64-8*uint(size))&63) | uint64(size)
	hi, lo := bits.Mul64(key^c.xor, c.mul)
	return hi ^ lo
}

func (c *cache) get(hash uint64) (count int, ok bool) {
	n := c.slots[hash%cacheSlots].Load() ^ hash&^countMask
	return int(n), n-1 < countMask
}

func (c *cache) put(hash uint64, count int) {
	if count <= countMask {
		c.slots[hash%cacheSlots].Store(hash&^countMask | uint64(count))
	}
}
