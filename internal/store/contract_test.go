package store

import (
	"bytes"
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// TestContract holds every backend to the same behaviour, as seen by two replicas.
func TestContract(t *testing.T) {
	for _, kind := range kinds {
		for name, test := range map[string]func(t *testing.T, a, b *Store){
			"first writer wins":               testFirstWriterWins,
			"values keep their bytes":         testValuesKeepTheirBytes,
			"a batch keeps its order":         testBatchKeepsItsOrder,
			"no concurrent update is lost":    testNoUpdateIsLost,
			"a damaged record is absent":      testDamagedRecordIsAbsent,
			"a lost entry is written back":    testLostEntryIsWrittenBack,
			"records expire unless touched":   testRecordsExpire,
			"a lease has one holder":          testLeaseHasOneHolder,
			"a dead holder's lease lapses":    testDeadHoldersLeaseLapses,
			"closing releases leases":         testClosingReleasesLeases,
			"a cancelled swap is still saved": testCancelledSwapIsSaved,
		} {
			t.Run(kind.name+"/"+name, func(t *testing.T) {
				connect := kind.start(t)
				a, b := storeOver(t, connect(), testPatience, Options{}), storeOver(t, connect(), testPatience, Options{})
				eventually(t, "both are healthy", func() bool { return a.healthy() && b.healthy() })
				test(t, a, b)
				if !b.healthy() {
					t.Error("the store is no longer healthy")
				}
			})
		}
	}
}

func testFirstWriterWins(t *testing.T, a, b *Store) {
	wantValue(t, b, "k", "absent")
	wantSwap(t, a, "k", "", "one", "one")
	wantSwap(t, b, "k", "", "rival", "one")
	wantSwap(t, b, "k", "one", "two", "two")
	wantValue(t, a, "k", "two")
	wantSwap(t, a, "k", "one", "stale", "two")
	wantSwap(t, a, "other", "never there", "new", "new")
}

func testValuesKeepTheirBytes(t *testing.T, a, b *Store) {
	for i, want := range []string{"", "\x00\xff\r\n", strings.Repeat("large", 200_000)} {
		value := []byte(want)
		a.Swap(t.Context(), fingerprint(i), nil, value)
		clear(value)
		wantValue(t, a, i, want)
		wantValue(t, b, i, want)
	}
}

func testBatchKeepsItsOrder(t *testing.T, a, b *Store) {
	fps, want := make([]Fingerprint, 3001), make([][]byte, 3001)
	for i := range fps {
		fps[i] = fingerprint(i)
		if i < 3 || i%125 == 0 {
			want[i] = a.Swap(t.Context(), fps[i], nil, []byte(strconv.Itoa(i)))
		}
	}
	fps[5], want[5] = fps[1], want[1]
	for _, n := range []int{0, 1, 2, 3, 4, 5, 6, len(fps)} {
		values, complete := b.Get(t.Context(), fps[:n])
		if !complete || len(values) != n {
			t.Fatalf("Get of %d keys gave %d values, complete %v", n, len(values), complete)
		}
		for i, v := range values {
			if !bytes.Equal(v, want[i]) || (v == nil) != (want[i] == nil) {
				t.Fatalf("value %d of %d is %q, want %q", i, n, v, want[i])
			}
		}
	}
}

// Each writer appends its own letter until it has won often enough.
func testNoUpdateIsLost(t *testing.T, a, b *Store) {
	const wins = 20
	var wg sync.WaitGroup
	for letter, s := range map[string]*Store{"a": a, "b": b, "c": a, "d": b} {
		wg.Go(func() {
			seen := ""
			for won := 0; won < wins; {
				next := seen + letter
				if seen = swap(s, "k", seen, next); seen == next {
					won++
				}
			}
		})
	}
	wg.Wait()
	for _, letter := range "abcd" {
		if n := strings.Count(get(a, "k"), string(letter)); n != wins {
			t.Errorf("writer %c has %d updates in the value, want %d", letter, n, wins)
		}
	}
}

func testDamagedRecordIsAbsent(t *testing.T, a, b *Store) {
	for _, name := range []string{"value", "lease"} {
		_, err := a.guard.backend.swap(keyOf(fingerprint(name)), nil, seal(fingerprint("other"), []byte("x")), time.Hour)
		must(t, err)
		wantValue(t, a, name, "absent")
	}
	wantSwap(t, a, "value", "", "new", "new")
	wantValue(t, b, "value", "new")
	if _, ok := a.Lease(t.Context(), fingerprint("lease")); !ok {
		t.Error("a damaged record blocks the lease")
	}
}

func testLostEntryIsWrittenBack(t *testing.T, a, b *Store) {
	swap(a, "k", "", "v")
	fp := fingerprint("k")
	_, err := a.guard.backend.swap(keyOf(fp), a.recall(fp).record, nil, 0)
	must(t, err)
	wantValue(t, b, "k", "absent")
	wantValue(t, a, "k", "v")
	eventually(t, "the other replica sees the entry", func() bool { return get(b, "k") == "v" })
}

func testRecordsExpire(t *testing.T, a, _ *Store) {
	b := a.guard.backend
	for _, name := range []string{"shortened", "kept"} {
		_, err := b.swap(keyOf(fingerprint(name)), nil, seal(fingerprint(name), []byte("v")), time.Hour)
		must(t, err)
	}
	k := keyOf(fingerprint("shortened"))
	must(t, b.touch(k, time.Millisecond))
	eventually(t, "the record expires", func() bool { return stored(b, "shortened") == "" })
	must(t, b.touch(k, time.Hour))
	wantValue(t, a, "shortened", "absent")
	wantSwap(t, a, "shortened", "", "new", "new")
	wantValue(t, a, "kept", "v")
}

func testLeaseHasOneHolder(t *testing.T, a, b *Store) {
	fp := fingerprint("k")
	var holders atomic.Int32
	var release func()
	var wg sync.WaitGroup
	for _, s := range []*Store{a, b, a, b, a, b} {
		wg.Go(func() {
			if r, ok := s.Lease(t.Context(), fp); ok && holders.Add(1) == 1 {
				release = r
			}
		})
	}
	wg.Wait()
	if holders.Load() != 1 {
		t.Fatalf("the lease has %d holders", holders.Load())
	}
	if get(a, "k") == "absent" || get(b, "k") == "absent" {
		t.Error("Get does not show the lease")
	}
	release()
	wantValue(t, a, "k", "absent")
	wantValue(t, b, "k", "absent")

	for _, s := range []*Store{a, b} {
		next, ok := s.Lease(t.Context(), fp)
		release()
		if !ok || get(a, "k") == "absent" || get(b, "k") == "absent" {
			t.Error("the next holder did not get the lease, or lost it to a repeated release")
		}
		next()
	}
}

func testDeadHoldersLeaseLapses(t *testing.T, a, b *Store) {
	fp := fingerprint("k")
	_, err := a.guard.backend.swap(keyOf(fp), nil, a.holder, 20*time.Millisecond)
	must(t, err)
	eventually(t, "the lease is free", func() bool {
		_, ok := b.Lease(t.Context(), fp)
		return ok
	})
}

func testClosingReleasesLeases(t *testing.T, a, b *Store) {
	release, _ := a.Lease(t.Context(), fingerprint("k"))
	must(t, a.Close())
	wantValue(t, b, "k", "absent")
	release()
	wantSwap(t, a, "late", "", "v", "v")
}

func testCancelledSwapIsSaved(t *testing.T, a, b *Store) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	b.Get(ctx, []Fingerprint{fingerprint("k")})
	b.Swap(ctx, fingerprint("k"), nil, []byte("v"))
	wantValue(t, a, "k", "v")
}
