// Package discovery asks an upstream how large a model's context window is.
//
// It speaks only to the upstream's own host, follows no redirects, and remembers
// the answers, so that a request seldom waits and never for long.
package discovery

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// maxWait is how long after a question is first asked requests wait for its answer.
	maxWait = 300 * time.Millisecond
	// askTimeout bounds all the calls made for one answer.
	askTimeout = 5 * time.Second

	maxAnswers   = 4096
	maxUpstreams = 256
	maxFlights   = 16 // questions under way to one upstream
	maxModelName = 256
)

// A Window is the context size that a server reports.
type Window struct {
	Tokens int
	// CountsOutput reports that the server checks the prompt plus the output cap against Tokens.
	CountsOutput bool
}

// A Query names a model at an upstream, and says how to reach it.
type Query struct {
	// Base is the upstream's API base, with a version (http://host:11434/v1) or without.
	Base  *url.URL
	Model string
	// Tenant keeps apart the answers given to different credentials.
	Tenant [32]byte
	// Header holds the caller's credential. It is copied if a call is made.
	Header http.Header
	// Transport makes the calls. If nil, [http.DefaultTransport] does.
	Transport http.RoundTripper
}

// A Finder discovers and caches windows. It is safe for concurrent use.
type Finder struct {
	ctx     context.Context // of every call; done once the Finder is closed
	cancel  context.CancelFunc
	flights sync.WaitGroup

	mu        sync.Mutex
	entries   *simplelru.LRU[question, *entry]
	upstreams *simplelru.LRU[address, *upstream]
}

type address struct{ scheme, host, path, query string }

type question struct {
	address
	model  string
	tenant [32]byte
}

// An entry is what is known about one question. Finder.mu guards it.
type entry struct {
	window  Window
	expires time.Time
	// await says that the next answer is worth waiting for: there has been none,
	// or the last was provisional and came quickly.
	await bool

	landed    chan struct{} // closed when the flight under way ends; nil if there is none
	waitUntil time.Time
}

// New returns a Finder, which must be closed.
func New() *Finder {
	ctx, cancel := context.WithCancel(context.Background())
	return &Finder{
		ctx:       ctx,
		cancel:    cancel,
		entries:   newLRU[question, *entry](maxAnswers),
		upstreams: newLRU[address, *upstream](maxUpstreams),
	}
}

func newLRU[K comparable, V any](size int) *simplelru.LRU[K, V] {
	cache, _ := simplelru.NewLRU[K, V](size, nil) // Only a size under 1 fails.
	return cache
}

// Close ends the calls under way and waits for them. Later queries are answered from the cache alone.
func (f *Finder) Close() {
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	f.flights.Wait()
}

// Window returns the window that the upstream reports for the model, if it does.
// The first query waits up to 300 ms, or until ctx is done, while the asking goes
// on regardless. An answer that has expired is served while it is renewed.
func (f *Finder) Window(ctx context.Context, q Query) (Window, bool) {
	if q.Model == "" || len(q.Model) > maxModelName || neverTells(q.Base.Hostname()) {
		return Window{}, false
	}
	key := question{address{q.Base.Scheme, q.Base.Host, q.Base.Path, q.Base.RawQuery}, q.Model, q.Tenant}
	now := time.Now()

	f.mu.Lock()
	defer f.mu.Unlock()
	e, ok := f.entries.Get(key)
	if !ok {
		e = &entry{await: true}
	}
	if e.landed == nil && !now.Before(e.expires) {
		f.launch(key, e, q, now)
	}
	if landed, wait := e.landed, e.waitUntil.Sub(now); landed != nil && wait > 0 {
		f.mu.Unlock()
		select {
		case <-landed:
		case <-time.After(wait):
		case <-ctx.Done():
		}
		f.mu.Lock()
	}
	return e.window, e.window.Tokens > 0
}

// launch starts to renew e, unless the upstream is to be left alone. f.mu is held.
func (f *Finder) launch(key question, e *entry, q Query, now time.Time) {
	up, ok := f.upstreams.Get(key.address)
	if !ok {
		up = newUpstream()
		f.upstreams.Add(key.address, up)
	}
	resting, silent := up.resting(now)
	if silent {
		e.window = Window{} // It came from a server that is no longer there.
	}
	if resting || f.ctx.Err() != nil || up.flights == maxFlights {
		return
	}
	up.flights++
	e.landed = make(chan struct{})
	if e.await {
		e.waitUntil = now.Add(maxWait)
	}
	key.model = strings.Clone(key.model) // It may be part of a large request.
	f.entries.Add(key, e)

	c := newClient(q)
	f.flights.Go(func() {
		ctx, cancel := context.WithTimeout(f.ctx, askTimeout)
		defer cancel()
		a, err := up.ask(ctx, c, key.model)

		f.mu.Lock()
		defer f.mu.Unlock()
		if err != nil {
			a = answer{window: e.window, ttl: retryAfter(err)}
		}
		e.window, e.expires = a.window, time.Now().Add(a.ttl)
		e.await = a.ttl == provisionalTTL && time.Since(now) < maxWait
		close(e.landed)
		e.landed = nil
		up.flights--
	})
}

// silentDomains are those of providers whose APIs do not state a window.
var silentDomains = []string{
	"api.openai.com", "chatgpt.com", "googleapis.com", "api.deepseek.com", "ollama.com",
	"openai.azure.com", "openai.azure.us", "cognitiveservices.azure.com", "ai.azure.com", "api.cognitive.microsoft.com",
}

func neverTells(host string) bool {
	for _, domain := range silentDomains {
		if sub, ok := strings.CutSuffix(host, domain); ok && (sub == "" || strings.HasSuffix(sub, ".")) {
			return true
		}
	}
	return strings.HasPrefix(host, "bedrock-") && (strings.HasSuffix(host, ".amazonaws.com") || strings.HasSuffix(host, ".api.aws"))
}
