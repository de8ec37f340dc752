package store

import (
	"bytes"
	"hash/maphash"
	"slices"
	"sync/atomic"
	"time"
)

const (
	// refreshInterval is how often the use of an entry is passed on to the backend.
	refreshInterval = time.Hour
	maxAncestors    = 8
	maxChores       = 1024
)

var ancestorSeed = maphash.MakeSeed()

// An entry is a value in memory. Only its times change once it is in the cache.
type entry struct {
	value  []byte
	record []byte // value, sealed
	// ancestors are hashes of the records that this process swapped away to get here.
	// A backend that holds one of them has missed a write.
	ancestors []uint64

	// These are in Unix seconds.
	used      atomic.Int64
	refreshed atomic.Int64 // when the backend last heard of a use
}

func newEntry(value, record []byte) *entry {
	e := &entry{value: value, record: record}
	e.used.Store(time.Now().Unix())
	return e
}

// replacing marks e as a new write over previous, which may be nil.
func (e *entry) replacing(previous *entry) *entry {
	e.refreshed.Store(e.used.Load())
	if previous != nil {
		kept := previous.ancestors[:min(len(previous.ancestors), maxAncestors-1)]
		e.ancestors = append([]uint64{maphash.Bytes(ancestorSeed, previous.record)}, kept...)
	}
	return e
}

func (e *entry) replaced(record []byte) bool {
	return slices.Contains(e.ancestors, maphash.Bytes(ancestorSeed, record))
}

// recall returns the entry in memory, if it has not expired, and marks it as used.
func (s *Store) recall(fp Fingerprint) *entry {
	e, ok := s.cache.Get(fp)
	if !ok {
		return nil
	}
	now := time.Now()
	if now.Sub(time.Unix(e.used.Load(), 0)) >= entryTTL {
		return nil
	}
	e.used.Store(now.Unix())
	return e
}

// remember needs s.mu.
func (s *Store) remember(fp Fingerprint, e *entry) {
	const entryBytes = 96 + 8*maxAncestors
	s.cache.Add(fp, e, len(e.value)+len(e.record)+entryBytes)
}

// reconcile returns the entry in force, or nil, given the backend's record if it was asked.
// The backend wins, unless it has lost the entry or missed a write. Then it is repaired in the background.
func (s *Store) reconcile(fp Fingerprint, record []byte, asked bool) *entry {
	cached := s.recall(fp)
	if !asked || cached == nil && record == nil {
		return cached
	}
	if cached != nil && bytes.Equal(cached.record, record) {
		s.refresh(fp, cached)
		return cached
	}
	if cached == nil || !cached.replaced(record) {
		if value := unseal(fp, record); value != nil {
			e := newEntry(value, record)
			s.mu.Lock()
			if s.recall(fp) == cached { // Otherwise memory has changed since, and is the newer.
				s.remember(fp, e)
			}
			s.mu.Unlock()
			s.refresh(fp, e)
			return e
		}
	}
	if cached != nil {
		s.later(func() error {
			_, err := s.guard.backend.swap(keyOf(fp), record, cached.record, entryTTL)
			return err
		})
	}
	return cached
}

// refresh puts off the expiry of e in the backend, if that was not done lately.
func (s *Store) refresh(fp Fingerprint, e *entry) {
	now, last := e.used.Load(), e.refreshed.Load()
	if now-last < int64(refreshInterval/time.Second) || !e.refreshed.CompareAndSwap(last, now) {
		return
	}
	if !s.later(func() error { return s.guard.backend.touch(keyOf(fp), entryTTL) }) {
		e.refreshed.Store(last)
	}
}

// later queues a write that nobody waits for. One that is refused comes up again at the entry's next use.
func (s *Store) later(chore func() error) bool {
	if !s.healthy() {
		return false
	}
	select {
	case s.chores <- chore:
		return true
	default:
		return false
	}
}

func (s *Store) doChores() {
	for {
		select {
		case <-s.guard.stop:
			return
		case chore := <-s.chores:
			if !s.healthy() {
				continue
			}
			if err := chore(); err != nil {
				s.guard.fail("refresh", readAccess, err)
			}
		}
	}
}
