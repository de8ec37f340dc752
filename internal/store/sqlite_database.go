package store

import (
	"bytes"
	"database/sql"
	"errors"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	sqlite3 "modernc.org/sqlite/lib"
)

const (
	maxReaders = 4

	// A checkpoint waits for the disk, so the sweeper runs them. The automatic one, at 16 MiB, is a backstop.
	writerParams = "_txlock=immediate&_pragma=synchronous(NORMAL)&_pragma=wal_autocheckpoint(4096)&_pragma=journal_size_limit(4194304)"

	sweepInterval = time.Minute
	// sweepWrites is the number of writes that bring on an early sweep.
	sweepWrites = 128
	// sweepBatch is the most rows or pages that one transaction frees, so that other writers do not wait long.
	sweepBatch = 64
)

// A database is one SQLite file, open.
type database struct {
	file     os.FileInfo
	frozen   bool // opened with frozenParams
	maxBytes int64

	readers      chan *reader
	writer       *sql.DB
	checkpointer *sql.DB

	writes  atomic.Int64
	due     chan struct{}
	stop    chan struct{}
	sweeper sync.WaitGroup
}

// openDatabase makes every connection at once, so that all are to the same file. Errors in the background go to report.
func openDatabase(path string, frozen bool, maxBytes int64, report func(error)) (*database, error) {
	file, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	params := writerParams
	if frozen {
		params = frozenParams
	}
	db := &database{
		file: file, frozen: frozen, maxBytes: maxBytes,
		readers:      make(chan *reader, min(runtime.GOMAXPROCS(0), maxReaders)),
		writer:       openConn(path, params),
		checkpointer: openConn(path, params),
		due:          make(chan struct{}, 1),
		stop:         make(chan struct{}),
	}
	// The writer does its own waiting: see write.
	_, err = db.writer.Exec("SELECT count(*) FROM sqlite_schema; PRAGMA busy_timeout = 0")
	if err == nil {
		_, err = db.checkpointer.Exec("SELECT count(*) FROM sqlite_schema")
	}
	for err == nil && len(db.readers) < cap(db.readers) {
		var r *reader
		if r, err = openReader(dsn(path, params)); err == nil {
			db.readers <- r
		}
	}
	if err != nil {
		return nil, errors.Join(err, db.close())
	}
	db.sweeper.Go(func() { db.sweepUntilClosed(report) })
	return db, nil
}

// close must not be called while db is in use.
func (db *database) close() error {
	close(db.stop)
	db.sweeper.Wait()
	var err error
	for len(db.readers) > 0 {
		err = errors.Join(err, (<-db.readers).close())
	}
	return errors.Join(err, db.checkpointer.Close(), db.writer.Close())
}

func (db *database) get(keys []key) ([][]byte, error) {
	r := <-db.readers
	defer func() { db.readers <- r }()
	return r.get(keys)
}

func (db *database) swap(k key, old, record []byte, ttl time.Duration) (current []byte, err error) {
	err = db.write(func(tx *sql.Tx, now time.Time) error {
		err := tx.QueryRow("SELECT record FROM entries WHERE key = ? AND expires > ?", k[:], now.UnixMilli()).Scan(&current)
		if !errors.Is(err, sql.ErrNoRows) && (err != nil || !bytes.Equal(current, old)) {
			return err
		}
		current = record
		// A record that would push out most others counts as evicted at once.
		if record == nil || int64(len(record)) > db.maxBytes/2 {
			_, err = tx.Exec("DELETE FROM entries WHERE key = ?", k[:])
			return err
		}
		if _, err := db.evict(tx, now, len(record)); err != nil {
			return err
		}
		_, err = tx.Exec("REPLACE INTO entries (key, expires, record) VALUES (?, ?, ?)", k[:], now.Add(ttl).UnixMilli(), record)
		return err
	})
	return current, err
}

func (db *database) touch(k key, ttl time.Duration) error {
	return db.write(func(tx *sql.Tx, now time.Time) error {
		_, err := tx.Exec("UPDATE entries SET expires = ? WHERE key = ? AND expires > ?", now.Add(ttl).UnixMilli(), k[:], now.UnixMilli())
		return err
	})
}

// write runs f in a transaction. It polls for another process's lock every millisecond, because SQLite's own
// waits grow so fast that a few lost races would use up a request's patience.
func (db *database) write(f func(tx *sql.Tx, now time.Time) error) error {
	deadline := time.Now().Add(backendTimeout)
	tx, err := db.writer.Begin()
	for resultCode(err) == sqlite3.SQLITE_BUSY && time.Now().Before(deadline) {
		time.Sleep(time.Millisecond)
		tx, err = db.writer.Begin()
	}
	if err != nil {
		return err
	}
	if err := f(tx, time.Now()); err != nil {
		_ = tx.Rollback() // After some errors SQLite has already rolled back.
		return err
	}
	if db.writes.Add(1)%sweepWrites == 0 {
		select {
		case db.due <- struct{}{}:
		default:
		}
	}
	return tx.Commit()
}

// evict deletes the least recently used entries until room more bytes fit under the cap.
// It stops after sweepBatch of them, and then reports that there may be more to do.
func (db *database) evict(tx *sql.Tx, now time.Time, room int) (more bool, err error) {
	for range sweepBatch {
		var used int64
		err := tx.QueryRow(`SELECT (page_count - freelist_count) * page_size
			FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&used)
		if err != nil || used+int64(room) <= db.maxBytes {
			return false, err
		}
		// Leases expire soonest, but they are in use.
		n, err := rowsAffected(tx.Exec(`DELETE FROM entries WHERE rowid =
			(SELECT rowid FROM entries WHERE expires NOT BETWEEN ? AND ? ORDER BY expires LIMIT 1)`,
			now.UnixMilli(), now.Add(leaseTTL).UnixMilli()))
		if n == 0 {
			return false, err
		}
	}
	return true, nil
}

func (db *database) sweepUntilClosed(report func(error)) {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-db.stop:
			return
		case <-ticker.C:
		case <-db.due:
		}
		report(db.sweep())
	}
}

// sweep removes what has expired or is over the cap, and moves the write-ahead log into the main file.
func (db *database) sweep() error {
	for more := true; more; {
		err := db.write(func(tx *sql.Tx, now time.Time) (err error) {
			more, err = db.sweepSome(tx, now)
			return err
		})
		if err != nil {
			return errors.Join(err, db.checkpoint()) // On a full disk, a checkpoint lets the log be reused.
		}
		select {
		case <-db.stop:
			return nil
		case <-time.After(2 * time.Millisecond): // Other processes get their turn.
		}
	}
	return db.checkpoint()
}

func (db *database) sweepSome(tx *sql.Tx, now time.Time) (more bool, err error) {
	expired, err := rowsAffected(tx.Exec(`DELETE FROM entries WHERE rowid IN
		(SELECT rowid FROM entries WHERE expires <= ? LIMIT ?)`, now.UnixMilli(), sweepBatch))
	if err != nil || expired == sweepBatch {
		return true, err
	}
	if more, err := db.evict(tx, now, 0); more || err != nil {
		return more, err
	}
	// Free pages are kept for reuse, unless the file is over its cap.
	var shrink bool
	err = tx.QueryRow(`SELECT freelist_count > 0 AND page_count * page_size > ? AND auto_vacuum = 2
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size, pragma_auto_vacuum`, db.maxBytes).Scan(&shrink)
	if shrink {
		_, err = tx.Exec("PRAGMA incremental_vacuum(" + strconv.Itoa(sweepBatch) + ")")
	}
	return shrink, err
}

func (db *database) checkpoint() error {
	_, err := db.checkpointer.Exec("PRAGMA wal_checkpoint(PASSIVE)")
	return err
}

func rowsAffected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
