package store

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	return data
}

func databaseOf(s *Store) *database {
	b := s.guard.backend.(*sqliteBackend)
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.db
}

// fileWith returns the path of a closed store that holds v under k.
func fileWith(t *testing.T) string {
	path := tempFile(t)
	s := healthyStore(t, path, Options{})
	swap(s, "k", "", "v")
	must(t, s.Close())
	return path
}

// Stores in use are files like this one, but for its distant expiry. Never change it.
func TestVersion1FileStillOpens(t *testing.T) {
	path := tempFile(t)
	must(t, os.WriteFile(path, readFile(t, "testdata/v1.sqlite"), 0o600))
	wantValue(t, healthyStore(t, path, Options{}), "frozen", "written by version 1")
}

func TestFilesArePrivateAndUnreadable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "odd #%name")
	s := healthyStore(t, filepath.Join(dir, "store.db"), Options{})
	swap(s, "k", "", "the launch code")
	must(t, databaseOf(s).checkpoint())
	files, err := os.ReadDir(dir)
	if err != nil || len(files) != 4 {
		t.Fatalf("want the database and three side files, got %v, %v", files, err)
	}
	wantMode := func(path string, want os.FileMode) {
		info, err := os.Stat(path)
		must(t, err)
		if info.Mode().Perm() != want && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
	wantMode(dir, 0o700)
	fp := fingerprint("k")
	for _, file := range files {
		path := filepath.Join(dir, file.Name())
		wantMode(path, 0o600)
		if data := readFile(t, path); bytes.Contains(data, []byte("launch")) || bytes.Contains(data, fp[:8]) {
			t.Errorf("%s shows the value or its fingerprint", path)
		}
	}
}

func TestForeignOrNewerFileIsRefusedUntouched(t *testing.T) {
	text, other, newer := tempFile(t), tempFile(t), fileWith(t)
	must(t, os.WriteFile(text, []byte("my notes"), 0o600))
	query(t, other, "CREATE TABLE invoices (id)")
	query(t, newer, "PRAGMA user_version = 2")
	for path, want := range map[string]string{text: "another program", other: "another program", newer: "format version 2"} {
		before := readFile(t, path)
		if _, err := Open(path, Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got the error %v, want one about %q", err, want)
		}
		if !bytes.Equal(before, readFile(t, path)) || path != newer && exists(path+lockSuffix) {
			t.Errorf("Open wrote to or beside the file (%s)", want)
		}
	}
}

func TestCorruptFileIsSetAside(t *testing.T) {
	for name, damage := range map[string]func([]byte) []byte{
		"header":    func(data []byte) []byte { clear(data[:100]); return data },
		"truncated": func(data []byte) []byte { return data[:5000] },
		"tables":    func(data []byte) []byte { clear(data[8192:]); return data },
	} {
		t.Run(name, func(t *testing.T) {
			path := fileWith(t)
			must(t, os.WriteFile(path, damage(readFile(t, path)), 0o600))
			a := storeOver(t, backendAt(t, path, Options{}), testPatience, Options{})
			b := healthyStore(t, path, Options{})
			wantSwap(t, a, "k", "", "new", "new")
			eventually(t, "both share a new file", func() bool { return get(a, "k") == get(b, "k") })
			if !exists(path + asideSuffix) {
				t.Error("the corrupt file was not kept")
			}
		})
	}
}

func TestDeletedFileIsMadeAgain(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("an open file cannot be deleted")
	}
	path := tempFile(t)
	a := healthyStore(t, path, Options{})
	swap(a, "k", "", "v")
	must(t, os.Remove(path))
	b := healthyStore(t, path, Options{})
	eventually(t, "both share a new file", func() bool { return get(a, "k") == get(b, "k") })
}

func TestFileThatCannotBeWrittenServesReads(t *testing.T) {
	for name, obstruct := range map[string]func(t *testing.T, path string) (undo func()){
		"locked": func(t *testing.T, path string) func() {
			conn := openConn(path, "")
			_, err := conn.Exec("BEGIN IMMEDIATE")
			must(t, err)
			return func() { must(t, conn.Close()) }
		},
		"no side files": func(t *testing.T, path string) func() {
			must(t, os.Mkdir(path+"-wal", 0o700))
			return func() { must(t, os.Remove(path+"-wal")) }
		},
		"read-only": func(t *testing.T, path string) func() {
			if os.Geteuid() == 0 {
				t.Skip("root ignores file modes")
			}
			must(t, os.Chmod(path, 0o400))
			return func() { must(t, os.Chmod(path, 0o600)) }
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := fileWith(t)
			undo := obstruct(t, path)
			s, err := Open(path, Options{})
			must(t, err)
			defer func() { must(t, s.Close()) }()
			eventually(t, "reads are served", func() bool { return get(s, "k") == "v" })
			wantSwap(t, s, "k", "v", "new", "new")
			if s.healthy() {
				t.Error("the store is healthy though writes fail")
			}
			undo()
			eventually(t, "the write is saved", func() bool { return get(s, "k") == stored(s.guard.backend, "k") })
		})
	}
}

func TestFullFileServesReads(t *testing.T) {
	s := healthyStore(t, fileWith(t), Options{})
	writer := databaseOf(s).writer
	_, err := writer.Exec("PRAGMA max_page_count = 1")
	must(t, err)
	large := strings.Repeat("x", 1<<20)
	wantSwap(t, s, "large", "", large, large)
	wantValue(t, s, "k", "v")
	if s.healthy() {
		t.Error("the store is healthy though writes fail")
	}
	_, err = writer.Exec("PRAGMA max_page_count = 1000000")
	must(t, err)
	eventually(t, "the write is saved", func() bool { return get(s, "large") == stored(s.guard.backend, "large") })
}

func TestSizeCapEvictsTheLeastRecentlyUsed(t *testing.T) {
	const maxBytes, entries = 512 << 10, 200
	path, value := tempFile(t), strings.Repeat("x", 10<<10)
	s := healthyStore(t, path, Options{MaxBytes: maxBytes})
	b := s.guard.backend
	s.Lease(t.Context(), fingerprint("lease"))
	for i := range entries {
		swap(s, i, "", value)
		must(t, b.touch(keyOf(fingerprint(0)), entryTTL+time.Hour))
	}
	swap(s, "huge", "", strings.Repeat("x", maxBytes))
	if stored(b, 0) != value || stored(b, 1) != "" || stored(b, entries-20) != value {
		t.Error("the wrong entries were evicted")
	}
	if records, err := b.get([]key{keyOf(fingerprint("lease"))}); err != nil || records[0] == nil {
		t.Errorf("the lease was evicted (%v)", err)
	}
	must(t, s.Close())

	for _, limit := range []int{maxBytes, maxBytes / 4} {
		s = healthyStore(t, path, Options{MaxBytes: int64(limit)})
		must(t, databaseOf(s).sweep())
		must(t, s.Close())
		if size := len(readFile(t, path)); size > limit {
			t.Errorf("the file has %d bytes, over its cap of %d", size, limit)
		}
	}
}

func TestSweepDeletesExpiredEntries(t *testing.T) {
	path := tempFile(t)
	s := healthyStore(t, path, Options{})
	swap(s, "k", "", "v")
	for i := range 2 * sweepBatch {
		_, err := s.guard.backend.swap(keyOf(fingerprint(i)), nil, []byte("old"), -time.Hour)
		must(t, err)
	}
	must(t, databaseOf(s).sweep())
	if n := query(t, path, "SELECT count(*) FROM entries WHERE record = CAST('old' AS BLOB)"); n != "0" {
		t.Errorf("%s expired entries remain", n)
	}
	if stored(s.guard.backend, "k") != "v" {
		t.Error("a live entry was deleted")
	}
}
