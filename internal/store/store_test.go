package store

import (
	"bytes"
	"encoding/hex"
	"path/filepath"
	"strings"
	"testing"
)

func TestMalformedLocationIsRefusedWithoutItsPassword(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, location := range []string{
		"", "redis://:hunter2@", "redis://:hunter2@127.0.0.1:port", "redis://user:1/hunter2@127.0.0.1",
		"redis://:hunter2%zz@127.0.0.1", "redis://127.0.0.1:1#hunter2@127.0.0.1", "redis://127.0.0.1:1?hunter2=1",
		"redis:/:hunter2@127.0.0.1", "user:hunter2@127.0.0.1", "postgres://user:hunter2@127.0.0.1/db",
	} {
		if _, err := Open(location, Options{}); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Open(%q) gave the error %v", location, err)
		}
	}
}

func TestDefaultPathIsInTheStateFolder(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("XDG_STATE_HOME", dir)
	if got, err := DefaultPath(); got != filepath.Join(dir, "pleat", "pleat.db") {
		t.Errorf("DefaultPath() = %q, %v", got, err)
	}
}

// Stores in use hold records like this one. Never change it.
func TestVersion1RecordStillOpens(t *testing.T) {
	fp := fingerprint("frozen")
	record, err := hex.DecodeString("011bc1da00871617e3c76e316e63597c432dc26fd9c851d018efb45c9435c9a8859770a3fcc765c7c2d5f079fbd2e41ddb")
	must(t, err)
	if got := unseal(fp, record); string(got) != "written by version 1" {
		t.Errorf("unsealed %q", got)
	}
	for i := range record {
		changed := bytes.Clone(record)
		changed[i] ^= 1
		if unseal(fp, changed) != nil || unseal(fp, record[:i]) != nil {
			t.Errorf("the record opens when changed or cut at byte %d", i)
		}
	}
}
