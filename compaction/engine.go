package compaction

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"runtime/debug"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/sync/singleflight"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/lru"
	"github.com/pleat/pleat/internal/recall"
	"github.com/pleat/pleat/internal/store"
)

const tracerName = "github.com/pleat/pleat/compaction"

// An Engine folds the conversations of many callers. All that it holds in
// memory is bounded, and can be lost at the price of some repeated work.
type Engine struct {
	store  *store.Store
	log    zerolog.Logger
	hooks  Hooks
	onFold func(Event, *history.Request)

	trails     *lru.Cache[place, trail]
	boundaries *lru.Cache[recordHash, *boundary]
	renders    *lru.Cache[renderKey, rendered]
	indexes    *lru.Cache[indexKey, *recall.Index]
	lessons    *lru.Cache[[32]byte, lesson]
	setbacks   *lru.Cache[string, setback]
	unmarked   *lru.Cache[[32]byte, time.Time] // when a seed was last found without a marker
	identities *lru.Cache[*Policy, [32]byte]
	flights    singleflight.Group

	life       context.Context // of work that outlives its request
	end        context.CancelFunc
	background tracker
}

// NewEngine returns an engine that keeps its boundaries in s. It calls hooks
// for every policy, after the policy's own, and tells onFold of every fold.
func NewEngine(s *store.Store, log zerolog.Logger, hooks Hooks, onFold func(Event, *history.Request)) *Engine {
	const mib = 1 << 20
	e := &Engine{
		store: s, log: log, hooks: hooks, onFold: onFold,
		trails:     lru.New[place, trail](16 * mib),
		boundaries: lru.NewFading[recordHash, *boundary](32 * mib),
		renders:    lru.NewFading[renderKey, rendered](64 * mib),
		indexes:    lru.NewFading[indexKey, *recall.Index](96 * mib),
		lessons:    lru.New[[32]byte, lesson](4 * mib),
		setbacks:   lru.New[string, setback](2 * mib),
		unmarked:   lru.NewFading[[32]byte, time.Time](mib),
		identities: lru.New[*Policy, [32]byte](mib / 4),
	}
	e.life, e.end = context.WithCancel(context.Background())
	e.background.idle.L = &e.background.mu
	return e
}

// Wait returns once no draft, summary or hook is running.
func (e *Engine) Wait() { e.background.wait() }

// Close cancels background work and waits for it to end.
func (e *Engine) Close() {
	e.end()
	e.Wait()
}

// longestJob bounds background work, whatever the upstream does.
const longestJob = 10 * time.Minute

// spawn runs work in the background, in the trace of ctx but free of its
// deadline and its other values.
func (e *Engine) spawn(ctx context.Context, work func(context.Context)) {
	ctx = trace.ContextWithSpanContext(e.life, trace.SpanContextFromContext(ctx))
	e.background.add(1)
	go func() {
		defer e.background.add(-1)
		defer func() {
			if fault := recover(); fault != nil {
				e.log.Error().Type("panic", fault).Bytes("stack", debug.Stack()).Msg("background work failed")
			}
		}()
		ctx, cancel := context.WithTimeout(ctx, longestJob)
		defer cancel()
		work(ctx)
	}()
}

// identity hashes what decides a policy's results, so that boundaries outlive
// any other change to the config.
func (e *Engine) identity(p *Policy) [32]byte {
	if sum, ok := e.identities.Get(p); ok {
		return sum
	}
	h := sha256.New()
	enc := json.NewEncoder(h)
	_ = enc.Encode(p.Shadow) // steps are plain data, and a hash cannot fail
	for _, step := range p.Steps {
		_ = enc.Encode([]any{step.Name(), step})
	}
	sum := [32]byte(h.Sum(nil))
	e.identities.Add(p, sum, 0)
	return sum
}

// poll calls done at growing intervals until it reports true or ctx ends. It
// is how a replica waits for another.
func poll(ctx context.Context, done func() bool) error {
	for pause := 2 * time.Millisecond; !done(); pause = min(pause*5/4, 250*time.Millisecond) {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
	return nil
}

// A tracker is a WaitGroup that may be added to during a wait.
type tracker struct {
	mu      sync.Mutex
	idle    sync.Cond
	running int
}

func (t *tracker) add(n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running += n; t.running == 0 {
		t.idle.Broadcast()
	}
}

func (t *tracker) wait() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.running > 0 {
		t.idle.Wait()
	}
}
