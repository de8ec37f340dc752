package store

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
)

const (
	// patience is the number of ticks that one call may take. Slow calls in a row share it, since one
	// request may make them all.
	patience = 8
	// inARow is the longest pause between calls in a row.
	inARow = 50 * time.Millisecond

	// After a failure, the pause between probes doubles from the first of these to the second.
	firstProbe    = 25 * time.Millisecond
	probeInterval = time.Second
	// probeBytes is large enough that a full disk refuses it.
	probeBytes = 16 << 10

	// warmUp is the longest that Open waits for the first probe.
	warmUp = 500 * time.Millisecond
)

// An access is what a call needs of the backend, or the most that the backend now gives.
type access int32

const (
	noAccess access = iota
	readAccess
	writeAccess
)

// A guard is a circuit breaker: it bounds the wait for a backend, and skips a failing one until a probe succeeds.
type guard struct {
	backend  backend
	instant  bool // the backend cannot stall or fail, so it needs no runner and no watching
	patience int
	log      zerolog.Logger
	onError  func(op string)

	runner  runner
	access  atomic.Int32
	slowRun atomic.Pointer[slowRun]

	mu     sync.Mutex // orders changes of access
	warned bool       // a fault is in the log, and the recovery is not

	tripped chan struct{}
	stop    chan struct{}
	monitor sync.WaitGroup
}

// A slowRun is the latest calls, if all were slow.
type slowRun struct {
	ticks int
	ended time.Time
}

// newGuard takes over b. It fails only if b is unusable.
func newGuard(b backend, patience int, o Options) (*guard, error) {
	_, instant := b.(*memoryBackend)
	g := &guard{
		backend: b, instant: instant, patience: patience, log: o.Log, onError: o.OnError,
		tripped: make(chan struct{}, 1), stop: make(chan struct{}),
	}
	first := make(chan error, 1)
	g.monitor.Go(func() {
		err := b.connect()
		if !errors.Is(err, errUnusable) {
			g.probe(err)
			err = nil
		}
		first <- err
		if !instant {
			g.watch()
		}
	})
	select {
	case err := <-first:
		if err != nil {
			return nil, errors.Join(err, g.close())
		}
	case <-time.After(warmUp):
		g.fail("probe", noAccess, errSlow)
	}
	return g, nil
}

func (g *guard) close() error {
	g.mu.Lock()
	close(g.stop)
	g.access.Store(int32(noAccess))
	g.mu.Unlock()
	err := g.backend.close()
	g.monitor.Wait()
	g.runner.close()
	return err
}

func (g *guard) gives(need access) bool { return access(g.access.Load()) >= need }

// slow reports whether four calls that each took ticks would use up the patience.
func (g *guard) slow(ticks int) bool { return 4*ticks >= g.patience }

// get returns the record under each key, or false if the backend could not be asked.
func (g *guard) get(ctx context.Context, keys []key) ([][]byte, bool) {
	var records [][]byte
	if !g.do(ctx, "get", readAccess, func() (err error) {
		records, err = g.backend.get(keys)
		return err
	}) {
		return nil, false
	}
	return records, true
}

// swap is [backend.swap], or false if the backend could not be asked. The write may then still land.
func (g *guard) swap(ctx context.Context, op string, k key, old, record []byte, ttl time.Duration) ([]byte, bool) {
	var current []byte
	if !g.do(ctx, op, writeAccess, func() (err error) {
		current, err = g.backend.swap(k, old, record, ttl)
		return err
	}) {
		return nil, false
	}
	return current, true
}

// do makes a call that somebody is waiting for, and reports whether it succeeded.
// If not, call may still be running, and what it writes to must not be read.
func (g *guard) do(ctx context.Context, op string, need access, call func() error) bool {
	if !g.gives(need) {
		return false
	}
	if g.instant {
		return call() == nil
	}
	spent := 0
	run := g.slowRun.Load()
	if run != nil && time.Since(run.ended) < inARow {
		spent = run.ticks
	}
	ticks, err := g.runner.run(ctx, max(g.patience-spent, 1), call)
	switch {
	case err == nil && g.slow(ticks):
		g.slowRun.Store(&slowRun{spent + ticks + 1, time.Now()}) // The tick that it had begun counts too.
	case err == nil:
		if run != nil {
			g.slowRun.Store(nil)
		}
	case errors.Is(err, errSlow):
		g.fail(op, noAccess, err) // The request has no time left for reads either.
	case !errors.Is(err, ctx.Err()):
		g.fail(op, need-1, err)
	}
	return err == nil
}

// fail lowers access to at most left.
func (g *guard) fail(op string, left access, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped() {
		return
	}
	if g.onError != nil {
		g.onError(op)
	}
	if g.gives(left + 1) {
		g.access.Store(int32(left))
		select {
		case g.tripped <- struct{}{}:
		default:
		}
	}
	if !g.warned {
		g.warned = true
		g.log.Warn().Err(err).Str("op", op).Msg("store is degraded: memory serves until it recovers")
	}
}

// grant raises access to at least a.
func (g *guard) grant(a access) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopped() || g.gives(a) {
		return
	}
	g.slowRun.Store(nil)
	if a == writeAccess && g.warned {
		g.warned = false
		g.log.Info().Msg("store has recovered")
	}
	g.access.Store(int32(a))
}

func (g *guard) stopped() bool {
	select {
	case <-g.stop:
		return true
	default:
		return false
	}
}

func (g *guard) watch() {
	pause := firstProbe
	for {
		select {
		case <-g.stop:
			return
		case <-g.tripped:
			pause = firstProbe
		case <-time.After(pause):
			g.probe(g.backend.connect())
			pause = min(2*pause, probeInterval)
		}
	}
}

// probe grants as much access as the backend shows that it can give promptly. A healthy one need only connect.
func (g *guard) probe(connectErr error) {
	if connectErr != nil {
		g.fail("probe", noAccess, connectErr)
		return
	}
	if g.gives(writeAccess) {
		return
	}
	var k key
	rand.Read(k[:])
	err := g.promptly(func() error {
		_, err := g.backend.get([]key{k})
		return err
	})
	if err != nil {
		g.fail("probe", noAccess, err)
		return
	}
	g.grant(readAccess)

	record := make([]byte, probeBytes)
	write := func() error {
		_, err := g.backend.swap(k, record, record, probeInterval)
		return err
	}
	// Waiting out the first write keeps probes from piling up behind a lock.
	if err = write(); err == nil {
		err = g.promptly(write)
	}
	if err != nil {
		g.fail("probe", readAccess, err)
		return
	}
	g.grant(writeAccess)
}

// promptly fails unless call succeeds without being slow. A first try may be slow for want of a warm cache.
func (g *guard) promptly(call func() error) error {
	for range 3 {
		ticks, err := g.runner.run(context.Background(), g.patience, call)
		if err != nil || !g.slow(ticks) {
			return err
		}
	}
	return errSlow
}
