// Package proxy puts Pleat in the path of LLM API calls: as a reverse proxy, as
// middleware around an [http.Handler], or as an [http.RoundTripper] in a Go
// program's own HTTP client.
//
// Start with [New].
package proxy

import (
	"cmp"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/discovery"
	"github.com/pleat/pleat/internal/lru"
	"github.com/pleat/pleat/internal/quota"
	"github.com/pleat/pleat/internal/store"
	"github.com/pleat/pleat/internal/telemetry"
	"github.com/pleat/pleat/internal/tokens"
	"github.com/pleat/pleat/policy"
)

// Options configure a [Proxy]. The zero value suits middleware: the default
// policy, a store in memory, and no log.
type Options struct {
	Config *policy.Config
	// Store is "memory", the path of a SQLite file, or a redis:// URL.
	Store string
	// StoreMaxBytes caps a SQLite file. If zero, it is 1 GiB.
	StoreMaxBytes int64
	// Log gets one line for each request and each fold.
	Log zerolog.Logger
	// Hooks are called for every fold, after those of its policy.
	Hooks compaction.Hooks
	// Transport is how ServeHTTP reaches upstreams. If nil, Pleat makes its own.
	Transport http.RoundTripper
	// Observers are for Pleat's own metrics and dashboard.
	Observers []telemetry.Observer
}

// A Proxy folds the histories of the requests that pass through it. It is safe for concurrent use.
type Proxy struct {
	config    atomic.Pointer[policy.Config]
	log       zerolog.Logger
	observers []telemetry.Observer
	transport http.RoundTripper
	own       *http.Transport // also for summary models on other upstreams

	store   *store.Store
	engine  *compaction.Engine
	memo    *history.Memo
	windows *discovery.Finder
	// accepted holds the credentials that their upstream has answered.
	accepted           *lru.Cache[[32]byte, int64]
	buffers, summaries quota.Quota
}

const memoBytes = 128 << 20

// New returns a proxy, which must be closed.
func New(o Options) (*Proxy, error) {
	go tokens.O200k.Load()
	var err error
	if o.Config == nil {
		if o.Config, err = policy.Load("", policy.Options{}); err != nil {
			return nil, err
		}
	}
	p := &Proxy{
		log:       o.Log,
		observers: append([]telemetry.Observer{telemetry.NewLogger(o.Log)}, o.Observers...),
		memo:      history.NewMemo(memoBytes),
		accepted:  lru.New[[32]byte, int64](4 << 20),
	}
	p.store, err = store.Open(cmp.Or(o.Store, "memory"), store.Options{MaxBytes: o.StoreMaxBytes, Log: o.Log, OnError: p.storeFailed})
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	p.config.Store(o.Config)
	p.engine, p.windows, p.own = compaction.NewEngine(p.store, o.Log, o.Hooks, p.folded), discovery.New(), p.newTransport()
	if p.transport = o.Transport; p.transport == nil {
		p.transport = p.own
	}
	return p, nil
}

// Reload puts a new config in force. Requests under way keep the old one.
func (p *Proxy) Reload(c *policy.Config) { p.config.Store(c) }

// Wait returns once no draft, summary or hook is running in the background.
func (p *Proxy) Wait() { p.engine.Wait() }

// Close cancels background work and closes the store. Stop sending requests first.
func (p *Proxy) Close() error {
	p.engine.Close()
	p.windows.Close()
	p.own.CloseIdleConnections()
	return p.store.Close()
}
