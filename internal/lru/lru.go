// Package lru is a least-recently-used cache bounded in bytes.
package lru

import (
	"math"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// overhead is about what the list node and map slot of an entry with a 32-byte key cost.
// Charging it keeps a flood of tiny entries within the bound.
const overhead = 192

// A Cache drops its least recently used entries to stay within a size. It is safe for concurrent use.
type Cache[K comparable, V any] struct {
	maxBytes int

	mu      sync.Mutex
	entries *simplelru.LRU[K, entry[V]]
	bytes   int

	fades    func() bool // nil if it never does
	sweeping bool        // a sweep is due
	sweeps   int         // so far
}

type entry[V any] struct {
	value V
	bytes int
	used  int // the number of sweeps at its last use
}

// New returns an empty cache that holds at most maxBytes.
func New[K comparable, V any](maxBytes int) *Cache[K, V] {
	c := &Cache[K, V]{maxBytes: maxBytes}
	c.reset()
	return c
}

// An entry of a fading cache goes at the first sweep after it has sat out so many.
const (
	sweepInterval = time.Minute
	idleSweeps    = 3
)

// NewFading is like [New], for values that are quick to make again. It also
// drops entries that go unused for a few minutes, so that an idle process shrinks.
func NewFading[K comparable, V any](maxBytes int) *Cache[K, V] {
	return NewFadingWhile[K, V](maxBytes, func() bool { return true })
}

// NewFadingWhile is like [NewFading], but entries age only while fades reports true.
func NewFadingWhile[K comparable, V any](maxBytes int, fades func() bool) *Cache[K, V] {
	c := New[K, V](maxBytes)
	c.fades = fades
	return c
}

func (c *Cache[K, V]) reset() {
	// NewLRU fails only for a count that is not positive.
	c.entries, _ = simplelru.NewLRU(math.MaxInt, func(_ K, e entry[V]) { c.bytes -= e.bytes })
}

func (c *Cache[K, V]) sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fades() {
		c.sweeps++
	}
	for _, e, ok := c.entries.GetOldest(); ok && c.sweeps-e.used > idleSweeps; _, e, ok = c.entries.GetOldest() {
		c.entries.RemoveOldest()
	}
	if c.sweeping = c.entries.Len() > 0; c.sweeping {
		time.AfterFunc(sweepInterval, c.sweep)
	} else {
		c.reset() // a map does not shrink by itself
	}
}

// Get returns the value under k and marks it as used.
func (c *Cache[K, V]) Get(k K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e, ok := c.entries.Get(k)
	if ok && e.used != c.sweeps {
		e.used = c.sweeps
		c.entries.Add(k, e)
	}
	return e.value, ok
}

// Add puts v under k, in place of any earlier value. Size is the number of bytes that k and v refer to;
// the cache adds its own cost for an entry. An entry larger than the whole cache is not kept.
func (c *Cache[K, V]) Add(k K, v V, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(k)
	if size > c.maxBytes-overhead {
		return
	}
	e := entry[V]{value: v, bytes: size + overhead, used: c.sweeps}
	for c.bytes > c.maxBytes-e.bytes {
		c.entries.RemoveOldest()
	}
	c.entries.Add(k, e)
	c.bytes += e.bytes
	if c.fades != nil && !c.sweeping {
		c.sweeping = true
		time.AfterFunc(sweepInterval, c.sweep)
	}
}

// Remove drops the value under k, if there is one.
func (c *Cache[K, V]) Remove(k K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries.Remove(k)
}
