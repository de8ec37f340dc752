package store

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

var kills = flag.Int("kills", 4, "rounds of TestKilledWriterLeavesASoundFile")

// writerEnv makes the test binary a process that writes to the file it names.
const writerEnv = "PLEAT_TEST_STORE_WRITER"

func crashValue(name string) string { return strings.Repeat(name, 500) }

// writeUntilKilled prints an empty line before it opens the store, and then each name that it has stored.
func writeUntilKilled(path string) {
	fmt.Println()
	b, err := newBackend(path, Options{})
	if err != nil {
		panic(err)
	}
	s, err := newStore(b, testPatience, Options{})
	if err != nil {
		panic(err)
	}
	for i := 0; ; i++ {
		name, healthy := fmt.Sprint(os.Getpid(), "-", i), s.healthy()
		if swap(s, name, "", crashValue(name)); healthy && s.healthy() {
			fmt.Println(name)
		}
	}
}

// startWriter returns a writing process's names so far, and a function that kills it and returns the rest.
func startWriter(t *testing.T, path string) (lines *bufio.Scanner, kill func() []string) {
	cmd := exec.CommandContext(t.Context(), os.Args[0])
	cmd.Env = append(os.Environ(), writerEnv+"="+path)
	cmd.Stderr = os.Stderr
	out, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	lines = bufio.NewScanner(out)
	lines.Scan()
	return lines, func() (names []string) {
		must(t, cmd.Process.Kill())
		for lines.Scan() {
			names = append(names, lines.Text())
		}
		_ = cmd.Wait() // It reports the kill.
		return names
	}
}

func TestKilledWriterLeavesASoundFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var path string
	checked := 0
	for round := range *kills {
		lifetime := 300 * time.Millisecond
		if round%4 == 0 { // Some die while they make the file.
			path, lifetime = tempFile(t), 10*time.Millisecond
		}
		_, kill := startWriter(t, path)
		time.Sleep(time.Duration(random.Int64N(int64(lifetime))))
		names := kill()

		s := healthyStore(t, path, Options{})
		for _, name := range names {
			wantValue(t, s, name, crashValue(name))
		}
		checked += len(names)
		must(t, s.Close())
		if got := query(t, path, "PRAGMA integrity_check"); got != "ok" || exists(path+asideSuffix) {
			t.Fatalf("round %d left a damaged file: %s", round, got)
		}
	}
	t.Logf("%d acknowledged writes survived %d kills", checked, *kills)
}

func TestAnotherProcessesWritesAreSeenAtOnce(t *testing.T) {
	path := tempFile(t)
	lines, kill := startWriter(t, path)
	defer kill()
	s := healthyStore(t, path, Options{})
	for i := range 50 {
		if !lines.Scan() {
			t.Fatal("the writer died")
		}
		wantValue(t, s, lines.Text(), crashValue(lines.Text()))
		swap(s, i, "", "mine")
		if got := stored(s.guard.backend, i); got != "mine" {
			t.Fatalf("the file holds %q for this process's write", got)
		}
	}
}

// query runs SQL on the file, as another program would, and returns the first value if there is one.
func query(t *testing.T, path, sql string) (value string) {
	t.Helper()
	must(t, makePrivate(path))
	conn := openConn(path, "")
	rows, err := conn.Query(sql)
	must(t, err)
	if rows.Next() {
		must(t, rows.Scan(&value))
	}
	must(t, rows.Err())
	must(t, rows.Close())
	must(t, conn.Close())
	return value
}
