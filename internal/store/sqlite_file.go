package store

import (
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	sqlite3 "modernc.org/sqlite/lib"
)

const (
	defaultFileName = "pleat.db"
	applicationID   = 0x506c6574 // "Plet"
	schemaVersion   = 1

	// lockSuffix names an empty file that is locked while the database is made or set aside. It also shows
	// that the database is Pleat's when too little of it is left to tell.
	lockSuffix = "-lock"
	// asideSuffix names the latest corrupt database.
	asideSuffix = ".corrupt"
)

var sideSuffixes = []string{"-wal", "-shm"}

// The first two pragmas cannot be part of a transaction, and only a new file takes the first.
var schema = fmt.Sprintf(`
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE entries (
	key     BLOB NOT NULL UNIQUE,
	expires INTEGER NOT NULL, -- Unix milliseconds
	record  BLOB NOT NULL
);
CREATE INDEX entries_by_expiry ON entries (expires);
PRAGMA application_id = %d;
PRAGMA user_version = %d;
COMMIT`, applicationID, schemaVersion)

// open opens the file at the path, first setting it aside if it is the damaged one.
func (s *sqliteBackend) open(damaged os.FileInfo) (*database, error) {
	if err := refuseForeign(s.path); err != nil {
		return nil, err
	}
	db, err := s.openLocked(damaged)
	if err == nil || errors.Is(err, errUnusable) || resultCode(err) == sqlite3.SQLITE_BUSY {
		return db, err
	}
	// On a full or read-only disk SQLite cannot make its side files, but it can read the main file without them.
	if empty, err := inspect(s.path, frozenParams); err == nil && !empty {
		return openDatabase(s.path, true, s.maxBytes, s.note)
	}
	return nil, err
}

func (s *sqliteBackend) openLocked(damaged os.FileInfo) (*database, error) {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return nil, err
	}
	unlock, err := lock(s.path + lockSuffix)
	if err != nil {
		return nil, err
	}
	defer unlock()

	if !isAt(damaged, s.path) {
		if db, err := s.openOrCreate(); !isCorrupt(err) {
			return db, err
		}
	}
	if err := os.Rename(s.path, s.path+asideSuffix); err != nil {
		return nil, err
	}
	s.log.Warn().Str("path", s.path+asideSuffix).Msg("store file is corrupt: set it aside, starting a new one")
	return s.openOrCreate()
}

func (s *sqliteBackend) openOrCreate() (*database, error) {
	if !exists(s.path) {
		// Side files outlive a deleted database, and another process may still have them mapped.
		for _, suffix := range sideSuffixes {
			if err := os.Remove(s.path + suffix); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return nil, err
			}
		}
	}
	if err := makePrivate(s.path); err != nil {
		return nil, err
	}
	empty, err := inspect(s.path, "")
	if err != nil {
		return nil, err
	}
	if empty {
		// Waiting for the disk would slow the first start, and there is nothing yet to lose.
		conn := openConn(s.path, "_pragma=synchronous(OFF)")
		_, err := conn.Exec(schema)
		if err := errors.Join(err, conn.Close()); err != nil {
			return nil, err
		}
	}
	return openDatabase(s.path, false, s.maxBytes, s.note)
}

// refuseForeign fails if path holds something that Pleat must not write to or beside.
func refuseForeign(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil //nolint:nilerr // There is nothing to protect, and opening reports the cause.
	case !info.Mode().IsRegular():
		return fmt.Errorf("%w: %s is not a regular file", errUnusable, path)
	case exists(path + lockSuffix):
		return nil
	}
	switch _, err := inspect(path, frozenParams); {
	case errors.Is(err, errUnusable):
		return err
	case isCorrupt(err) && filepath.Base(path) != defaultFileName:
		return foreignError(path)
	}
	return nil
}

func foreignError(path string) error {
	return fmt.Errorf("%w: %s holds another program's data", errUnusable, path)
}

// inspect reports whether the database is still empty. It fails if it is not one that this release can use.
func inspect(path, params string) (empty bool, err error) {
	conn := openConn(path, params)
	defer func() { err = errors.Join(err, conn.Close()) }()
	var id, version, objects int
	err = conn.QueryRow(`SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
		FROM pragma_application_id, pragma_user_version`).Scan(&id, &version, &objects)
	switch {
	case err != nil:
		return false, err
	case id == 0 && version == 0 && objects == 0:
		return true, nil
	case id != applicationID:
		return false, foreignError(path)
	case version > schemaVersion:
		return false, fmt.Errorf("%w: %s has format version %d and this release reads up to %d: upgrade Pleat or use another file",
			errUnusable, path, version, schemaVersion)
	}
	return false, nil
}

// lock takes an exclusive lock on the file at path. SQLite's locks work on every system and die with the process.
func lock(path string) (unlock func(), err error) {
	if err := makePrivate(path); err != nil {
		return nil, err
	}
	if err := os.Truncate(path, 0); err != nil {
		return nil, err
	}
	conn := openConn(path, "_pragma=journal_mode(MEMORY)")
	unlock = func() { _ = conn.Close() } // Nothing was written.
	if _, err := conn.Exec("BEGIN EXCLUSIVE"); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// makePrivate creates the file if it is missing, and closes it and its side files to other users.
// It never opens an existing file: closing that again would drop every lock that this process has on it.
func makePrivate(path string) error {
	f, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL, 0o600) //nolint:gosec // The operator chooses the path.
	if err == nil {
		return f.Close()
	}
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// Side files may be missing, and a file shared on purpose may have another owner.
	for _, suffix := range append([]string{""}, sideSuffixes...) {
		_ = os.Chmod(path+suffix, info.Mode()&0o600)
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// isAt reports whether file, which may be nil, is the one now at path.
func isAt(file os.FileInfo, path string) bool {
	now, err := os.Stat(path)
	return err == nil && os.SameFile(file, now)
}

// frozenParams open a file for reading without locks or side files.
const frozenParams = "immutable=1"

func dsn(path, params string) string {
	u := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: fmt.Sprintf("mode=rw&_pragma=busy_timeout(%d)&%s", backendTimeout.Milliseconds(), params),
	}
	return u.String()
}

// openConn returns a handle with one connection, which is made on first use.
func openConn(path, params string) *sql.DB {
	conn, _ := sql.Open("sqlite", dsn(path, params)) // It fails only for a driver that is not linked in.
	conn.SetMaxOpenConns(1)
	return conn
}
