// Package store keeps values under secret fingerprints, in memory over SQLite or Redis.
//
// Each value is sealed with a key derived from its fingerprint, so a backend holds nothing readable.
// No call fails: when the backend is down, slow, full or corrupt, memory serves until it recovers.
package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/pleat/pleat/internal/lru"
)

const (
	// entryTTL is how long an entry outlives its last use.
	entryTTL   = 30 * 24 * time.Hour
	cacheBytes = 32 << 20
)

// A Fingerprint names an entry. It is a secret: the backend's key and the sealing key are both derived from it.
type Fingerprint = [32]byte

// Options configure a [Store]. The zero value is usable.
type Options struct {
	// MaxBytes caps the size of a SQLite file. Zero means 1 GiB.
	MaxBytes int64
	// Log gets one line when the backend fails and one when it recovers.
	Log zerolog.Logger
	// OnError, if set, is called for each failed use of the backend, with "get", "swap", "lease", "refresh"
	// or "probe". It must not block.
	OnError func(op string)
}

// A Store is safe for concurrent use.
type Store struct {
	guard *guard

	mu    sync.Mutex // orders writes to cache
	cache *lru.Cache[Fingerprint, *entry]

	holder []byte   // the record of every lease that this store holds
	leases sync.Map // Fingerprint to *lease

	chores     chan func() error
	background sync.WaitGroup
	close      func() error
}

// Open opens the store at location: "memory", the path of a SQLite file, or a redis:// or rediss:// URL.
// It fails only for a malformed location, or a file that is another program's or a newer release's.
// With a backend that is merely out of order, the store starts degraded and recovers by itself.
func Open(location string, o Options) (*Store, error) {
	if o.MaxBytes < 0 {
		return nil, errors.New("store size cap must not be negative")
	}
	b, err := newBackend(location, o)
	if err != nil {
		return nil, err
	}
	return newStore(b, patience, o)
}

func newStore(b backend, patience int, o Options) (*Store, error) {
	g, err := newGuard(b, patience, o)
	if err != nil {
		return nil, err
	}
	s := &Store{
		guard:  g,
		holder: append([]byte{formatLease}, rand.Text()...),
		chores: make(chan func() error, maxChores),
	}
	// While the backend is failing, memory may hold the only copy. After Close it need hold nothing.
	s.cache = lru.NewFadingWhile[Fingerprint, *entry](cacheBytes, func() bool { return s.healthy() || g.stopped() })
	s.background.Go(s.doChores)
	s.close = sync.OnceValue(func() error {
		s.releaseAll()
		defer s.background.Wait()
		return g.close()
	})
	return s, nil
}

// DefaultPath returns pleat/pleat.db in the user's state folder.
func DefaultPath() (string, error) {
	dir, err := stateDir()
	if err != nil {
		return "", fmt.Errorf("find the state folder: %w", err)
	}
	return filepath.Join(dir, "pleat", defaultFileName), nil
}

func stateDir() (string, error) {
	if dir := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(dir) {
		return dir, nil
	}
	switch runtime.GOOS {
	case "darwin":
		return os.UserConfigDir() // ~/Library/Application Support
	case "windows":
		return os.UserCacheDir() // %LocalAppData%
	}
	home, err := os.UserHomeDir()
	return filepath.Join(home, ".local", "state"), err
}

// Get returns the value under each fingerprint, nil where there is none, and counts as a use of each.
// It always asks the backend, in one read, since another replica may have swapped a value. If it could not,
// complete is false and the values are those in memory. Callers must not modify the values.
func (s *Store) Get(ctx context.Context, fps []Fingerprint) (values [][]byte, complete bool) {
	if len(fps) == 0 {
		return nil, true
	}
	keys := make([]key, len(fps))
	for i, fp := range fps {
		keys[i] = keyOf(fp)
	}
	values, complete = s.guard.get(ctx, keys)
	if !complete {
		values = make([][]byte, len(fps))
	}
	for i, fp := range fps {
		record := values[i]
		values[i] = nil
		if e := s.reconcile(fp, record, complete); e != nil {
			values[i] = e.value
		} else if s.leased(fp, record) {
			values[i] = []byte{formatLease}
		}
	}
	return values, complete
}

// Swap writes value if the entry is absent or equals old, and returns what is there afterwards: value, or
// that of the writer who won. The write survives the death of the process, unless the backend is out of order,
// when memory alone decides. Swap runs to its end even if ctx is cancelled.
func (s *Store) Swap(ctx context.Context, fp Fingerprint, old, value []byte) (current []byte) {
	ctx = context.WithoutCancel(ctx)
	k := keyOf(fp)
	next := newEntry(append([]byte{}, value...), seal(fp, value))

	var record []byte
	records, ok := s.guard.get(ctx, []key{k})
	if ok {
		record = records[0]
	}
	// Each further round means that another writer has succeeded.
	for ok {
		e := s.reconcile(fp, record, true)
		if e != nil && !bytes.Equal(e.value, old) {
			return e.value
		}
		record, ok = s.guard.swap(ctx, "swap", k, record, next.record, entryTTL)
		if bytes.Equal(record, next.record) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.remember(fp, next.replacing(e))
			return next.value
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.recall(fp)
	// The write may have landed after all, and been read back already.
	if e != nil && (!bytes.Equal(e.value, old) || bytes.Equal(e.record, next.record)) {
		return e.value
	}
	s.remember(fp, next.replacing(e))
	return next.value
}

// healthy reports whether the backend is serving both reads and writes.
func (s *Store) healthy() bool { return s.guard.gives(writeAccess) }

// Close releases the store's leases and closes the backend. Later calls are served from memory.
func (s *Store) Close() error { return s.close() }
