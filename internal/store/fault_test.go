package store

import (
	"bytes"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"
)

// faulty is a backend that can be slowed or broken.
type faulty struct {
	backend
	delay          atomic.Int64
	down, readOnly atomic.Bool
}

func (f *faulty) fault(write bool) error {
	time.Sleep(time.Duration(f.delay.Load()))
	if f.down.Load() || write && f.readOnly.Load() {
		return errors.New("injected fault")
	}
	return nil
}

func (f *faulty) get(keys []key) ([][]byte, error) {
	if err := f.fault(false); err != nil {
		return nil, err
	}
	return f.backend.get(keys)
}

func (f *faulty) swap(k key, old, record []byte, ttl time.Duration) ([]byte, error) {
	if err := f.fault(true); err != nil {
		return nil, err
	}
	return f.backend.swap(k, old, record, ttl)
}

type logBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *logBuffer) count(text string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return strings.Count(l.buf.String(), text)
}

// simulate runs test on a simulated clock, with a store over a faulty backend and a replica over the sound one.
func simulate(t *testing.T, o Options, test func(t *testing.T, f *faulty, s, replica *Store)) {
	synctest.Test(t, func(t *testing.T) {
		f := &faulty{backend: newMemory()}
		t.Cleanup(func() { time.Sleep(time.Minute) }) // Abandoned calls end.
		test(t, f, storeOver(t, f, patience, o), storeOver(t, f.backend, patience, Options{}))
	})
}

func TestSlowBackendDelaysARequestAtMost50ms(t *testing.T) {
	for _, delay := range []time.Duration{11 * time.Millisecond, 14 * time.Millisecond, 29 * time.Millisecond, time.Second} {
		simulate(t, Options{}, func(t *testing.T, f *faulty, s, _ *Store) {
			f.delay.Store(int64(delay))
			for request := range 20 {
				start := time.Now()
				wantValue(t, s, request, "absent")
				release, _ := s.Lease(t.Context(), fingerprint("lease"))
				wantSwap(t, s, request, "", "v", "v")
				wantValue(t, s, request, "v")
				release()
				if took := time.Since(start); took > 50*time.Millisecond {
					t.Errorf("with a delay of %v, request %d took %v", delay, request, took)
				}
				time.Sleep(300 * time.Millisecond)
			}
		})
	}
}

func TestOneHiccupIsSoonForgiven(t *testing.T) {
	simulate(t, Options{}, func(t *testing.T, f *faulty, s, _ *Store) {
		for _, delay := range []time.Duration{30 * time.Millisecond, 0, 30 * time.Millisecond, time.Second} {
			f.delay.Store(int64(delay))
			get(s, "k")
			if s.healthy() != (delay < time.Second) {
				t.Errorf("after a call of %v, healthy is %v", delay, s.healthy())
			}
		}
		f.delay.Store(0)
		time.Sleep(2 * firstProbe)
		if !s.healthy() {
			t.Error("the store has not recovered")
		}
	})
}

func TestMemoryServesThroughAnOutage(t *testing.T) {
	for _, fault := range []string{"down", "read-only"} {
		var log logBuffer
		var failures atomic.Int32
		o := Options{Log: zerolog.New(&log), OnError: func(string) { failures.Add(1) }}
		simulate(t, o, func(t *testing.T, f *faulty, s, replica *Store) {
			swap(s, "k", "", "one")
			f.down.Store(fault == "down")
			f.readOnly.Store(true)
			wantSwap(t, s, "k", "one", "two", "two")
			wantSwap(t, s, "k", "one", "stale", "two")
			wantSwap(t, s, "k", "two", "three", "three")
			wantSwap(t, s, "contested", "", "mine", "mine")
			swap(replica, "contested", "", "theirs")
			time.Sleep(time.Minute)

			values, complete := s.Get(t.Context(), []Fingerprint{fingerprint("k")})
			if string(values[0]) != "three" || complete != (fault == "read-only") || s.healthy() {
				t.Errorf("%s: Get = %q, %v; healthy = %v", fault, values, complete, s.healthy())
			}
			_, first := s.Lease(t.Context(), fingerprint("lease"))
			_, second := s.Lease(t.Context(), fingerprint("lease"))
			if !first || second || get(s, "lease") == "absent" {
				t.Errorf("%s: the lease is not exclusive in the process", fault)
			}

			f.down.Store(false)
			f.readOnly.Store(false)
			time.Sleep(2 * probeInterval)
			wantValue(t, s, "contested", "theirs")
			wantValue(t, s, "k", "three")
			synctest.Wait()
			wantValue(t, replica, "k", "three")
			if log.count("degraded") != 1 || log.count("recovered") != 1 || failures.Load() == 0 {
				t.Errorf("%s: %d failures counted, with this log:\n%s", fault, failures.Load(), &log.buf)
			}
		})
	}
}

func TestLeaseLastsAsLongAsItsHolder(t *testing.T) {
	simulate(t, Options{}, func(t *testing.T, f *faulty, s, replica *Store) {
		s.Lease(t.Context(), fingerprint("k"))
		time.Sleep(10 * leaseTTL)
		if _, ok := replica.Lease(t.Context(), fingerprint("k")); ok {
			t.Error("the lease was not renewed")
		}
		f.down.Store(true)
		time.Sleep(leaseTTL + time.Millisecond)
		wantValue(t, replica, "k", "absent")
	})
}

func TestEntriesExpire30DaysAfterTheirLastUse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newMemory()
		s := storeOver(t, b, patience, Options{})
		swap(s, "used", "", "v")
		swap(s, "unused", "", "v")
		time.Sleep(entryTTL - time.Hour)
		want := time.Now().Add(entryTTL)
		for range 10 { // Only the first of these needs a write.
			get(s, "used")
			time.Sleep(time.Minute)
		}
		time.Sleep(time.Hour)
		wantValue(t, s, "unused", "absent")
		if e, _ := b.records.Get(keyOf(fingerprint("used"))); !e.expires.Equal(want) {
			t.Errorf("the entry expires at %v, want %v", e.expires, want)
		}
	})
}
