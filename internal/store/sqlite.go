package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"modernc.org/sqlite"
	sqlite3 "modernc.org/sqlite/lib"
)

const defaultMaxBytes = 1 << 30

var errNotOpen = errors.New("database is not open")

// sqliteBackend keeps records in a file, which it opens again when it is replaced, damaged or was read-only.
type sqliteBackend struct {
	path     string
	maxBytes int64
	log      zerolog.Logger

	mu     sync.RWMutex // held for reading while db is in use
	db     *database
	closed bool

	damaged  atomic.Bool // db has shown corruption
	readOnly atomic.Bool // db has refused a write, and will until it is opened again
}

func newSQLite(path string, o Options) (backend, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, fmt.Errorf("store path: %w", err)
	}
	// SQLite keeps its side files beside a link's target.
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return &sqliteBackend{path: path, maxBytes: cmp.Or(o.MaxBytes, defaultMaxBytes), log: o.Log}, nil
}

func (s *sqliteBackend) connect() error {
	if s.use(s.checkCurrent) == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errNotOpen
	}
	var damaged os.FileInfo
	if s.db != nil {
		// A frozen view looks damaged when somebody else writes to the file.
		if s.damaged.Load() && !s.db.frozen {
			damaged = s.db.file
		}
		_ = s.db.close() // It is being abandoned for a fault already known.
	}
	s.damaged.Store(false)
	s.readOnly.Store(false)
	var err error
	s.db, err = s.open(damaged)
	return err
}

// checkCurrent fails unless db is sound and is still the file at the path.
func (s *sqliteBackend) checkCurrent(db *database) error {
	if s.damaged.Load() || s.readOnly.Load() || !isAt(db.file, s.path) {
		return errNotOpen
	}
	return nil
}

func (s *sqliteBackend) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	db := s.db
	s.db, s.closed = nil, true
	if db == nil {
		return nil
	}
	return db.close()
}

func (s *sqliteBackend) get(keys []key) (records [][]byte, err error) {
	err = s.use(func(db *database) error {
		records, err = db.get(keys)
		return err
	})
	return records, err
}

func (s *sqliteBackend) swap(k key, old, record []byte, ttl time.Duration) (current []byte, err error) {
	err = s.use(func(db *database) error {
		current, err = db.swap(k, old, record, ttl)
		return err
	})
	return current, err
}

func (s *sqliteBackend) touch(k key, ttl time.Duration) error {
	return s.use(func(db *database) error { return db.touch(k, ttl) })
}

func (s *sqliteBackend) use(f func(*database) error) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if s.db == nil {
		return errNotOpen
	}
	err := f(s.db)
	s.note(err)
	return err
}

// note remembers the errors that the next connect can cure.
func (s *sqliteBackend) note(err error) {
	switch {
	case isCorrupt(err):
		s.damaged.Store(true)
	case resultCode(err) == sqlite3.SQLITE_READONLY:
		s.readOnly.Store(true)
	}
}

// resultCode returns SQLite's primary result code for err, or 0 if err is not from SQLite.
func resultCode(err error) int {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		return e.Code() & 0xff
	}
	return 0
}

func isCorrupt(err error) bool {
	code := resultCode(err)
	return code == sqlite3.SQLITE_CORRUPT || code == sqlite3.SQLITE_NOTADB
}
