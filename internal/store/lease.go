package store

import (
	"bytes"
	"context"
	"sync"
	"time"
)

const (
	leaseTTL      = 10 * time.Second
	renewInterval = 2 * time.Second
)

type lease struct {
	mu      sync.Mutex  // keeps a renewal from following the release
	renewal *time.Timer // nil unless the lease is held
}

// Lease takes the exclusive lease on fp without waiting, or returns false if somebody has it. The lease is
// renewed until release is called, and lapses within 10 seconds of its holder's death. While it is held, Get
// returns a non-nil value for fp, so a fingerprint serves for leases or for values, never both.
// While the backend is out of order, the lease is exclusive only within this process.
func (s *Store) Lease(ctx context.Context, fp Fingerprint) (release func(), ok bool) {
	ctx = context.WithoutCancel(ctx)
	l := new(lease)
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, taken := s.leases.LoadOrStore(fp, l); taken {
		return func() {}, false
	}
	if !s.claim(ctx, fp) {
		s.leases.Delete(fp)
		return func() {}, false
	}
	l.renewal = time.AfterFunc(renewInterval, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.renewal != nil && !s.guard.stopped() {
			s.claim(ctx, fp)
			l.renewal.Reset(renewInterval)
		}
	})
	return func() { s.release(ctx, fp, l) }, true
}

// claim takes or renews the lease in the backend. It fails only if the backend shows another holder.
func (s *Store) claim(ctx context.Context, fp Fingerprint) bool {
	k := keyOf(fp)
	record, ok := s.guard.swap(ctx, "lease", k, s.holder, s.holder, leaseTTL)
	if ok && !isLease(record) && unseal(fp, record) == nil {
		record, ok = s.guard.swap(ctx, "lease", k, record, s.holder, leaseTTL)
	}
	return !ok || bytes.Equal(record, s.holder)
}

func (s *Store) release(ctx context.Context, fp Fingerprint, l *lease) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.renewal == nil {
		return
	}
	l.renewal.Stop()
	l.renewal = nil
	s.guard.swap(ctx, "lease", keyOf(fp), s.holder, nil, 0) // If this fails, the lease lapses.
	s.leases.Delete(fp)
}

func (s *Store) releaseAll() {
	for fp, l := range s.leases.Range {
		s.release(context.Background(), fp.(Fingerprint), l.(*lease))
	}
}

// leased reports whether anybody holds the lease on fp, given the backend's record.
// This store's own record does not count, since it lingers after a release that did not reach the backend.
func (s *Store) leased(fp Fingerprint, record []byte) bool {
	_, held := s.leases.Load(fp)
	return held || isLease(record) && !bytes.Equal(record, s.holder)
}

func isLease(record []byte) bool { return len(record) > 0 && record[0] == formatLease }
