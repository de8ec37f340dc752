package main

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	_ "modernc.org/sqlite" // The driver that inspects the store.

	"github.com/pleat/pleat/internal/fake"
)

type crashCmd struct {
	Kills count  `default:"100" help:"How many times to kill Pleat."`
	Seed  uint64 `default:"1" help:"Seed of the moments."`
}

const (
	storeName = "pleat.db"
	// One kill in five comes within startUp of the launch, and the rest within lifetime.
	startUp  = 40 * time.Millisecond
	lifetime = 700 * time.Millisecond
	writers  = 4
)

var foldNow = http.Header{"X-Pleat-Compact": {"now"}}

// A crashRun is one store file and the processes that use it in turn.
type crashRun struct {
	*rig
	flags []string
	users atomic.Int64 // each has one turn
	folds atomic.Int64
	// canary is the id of a boundary that must outlive every kill.
	canary string
}

func (c *crashCmd) Run(ctx context.Context, r *rig) error {
	provider := newProvider()
	run := &crashRun{rig: r, flags: []string{"--upstream", r.serve(provider), "--store", r.path(storeName), limitFlag}}
	random := rand.New(rand.NewPCG(c.Seed, 0))
	early := 0
	for i := range int(c.Kills) {
		within := lifetime
		if i%5 == 0 {
			within = startUp
		}
		listened, err := run.crash(ctx, time.Duration(random.Int64N(int64(within))))
		if err == nil {
			err = errors.Join(run.inspect(ctx), run.reopen(ctx))
		}
		if err != nil {
			return fmt.Errorf("kill %d: %w", i+1, err)
		}
		if !listened {
			early++
		}
	}
	figure("kills", "%d, of which %d before Pleat listened", c.Kills, early)
	figure("folds between kills", "%d", run.folds.Load())
	figure("store", "whole, and opened with its first boundary in force, %d times", c.Kills)
	return errors.Join(checkProvider(provider), check(run.folds.Load() > 0, "nothing was written, so nothing was shown; raise --kills"))
}

// crash starts Pleat, makes it write as fast as it can, and kills it after a while.
func (c *crashRun) crash(ctx context.Context, after time.Duration) (listened bool, err error) {
	p, err := c.launchPleat(ctx, c.flags...)
	if err != nil {
		return false, err
	}
	running, cancel := context.WithTimeout(ctx, after)
	defer cancel()
	var traffic sync.WaitGroup
	writing, stopWriting := context.WithCancel(ctx)
	if listened = p.awaitListening(running) == nil; listened {
		for range writers {
			traffic.Go(func() { c.write(writing, p.URL) })
		}
	}
	<-running.Done()
	err = check(p.alive(), "pleat exited by itself; see %s", p.log)
	p.kill()
	stopWriting()
	traffic.Wait()
	return listened, err
}

// write has new conversations folded until a request fails.
func (c *crashRun) write(ctx context.Context, url string) {
	for {
		id := int(c.users.Add(1))
		client := c.caller(url, id)
		client.Header = foldNow
		header, err := ask(ctx, client, newHistory(id, limit/2))
		if err != nil {
			return
		}
		if header.Get("X-Pleat-Boundary") != "" {
			c.folds.Add(1)
		}
	}
}

// inspect has SQLite check the file as the kill left it, since Pleat would
// replace a broken one and carry on. It works on a copy, so that the recovery
// of the original is left to Pleat.
func (c *crashRun) inspect(ctx context.Context) error {
	dir, err := os.MkdirTemp(c.dir, "copy-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for _, name := range []string{storeName, storeName + "-wal", storeName + "-journal"} {
		data, err := os.ReadFile(c.path(name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), data, 0o600)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	db, err := sql.Open("sqlite", filepath.Join(dir, storeName))
	if err != nil {
		return err
	}
	defer func() { _ = db.Close() }()
	var verdict string
	if err := db.QueryRowContext(ctx, "PRAGMA integrity_check").Scan(&verdict); err != nil {
		return fmt.Errorf("open the store: %w", err)
	}
	return check(verdict == "ok", "the store is damaged: %s", verdict)
}

// reopen checks that a new process reads the store. The canary's history is too
// short to fold unasked, so only the store can give it a boundary.
func (c *crashRun) reopen(ctx context.Context) error {
	p, err := c.startPleat(ctx, c.flags...)
	if err != nil {
		return err
	}
	client := c.caller(p.URL, 0)
	if c.canary == "" {
		client.Header = foldNow
	}
	header, err := ask(ctx, client, fake.ChatHistory(0, limit/2))
	if err != nil {
		return err
	}
	metrics, err := p.metrics(ctx)
	boundary := header.Get("X-Pleat-Boundary")
	c.canary = cmp.Or(c.canary, boundary)
	return errors.Join(err, p.stop(),
		check(boundary != "" && boundary == c.canary, "the boundary in force is %q, not %q; see %s", boundary, c.canary, p.log),
		check(metrics["pleat_store_errors_total"] == 0, "pleat reported store errors; see %s", p.log))
}
