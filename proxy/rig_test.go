package proxy_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/rs/zerolog"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

// A rig is a proxy on loopback in front of an upstream.
type rig struct {
	*proxy.Proxy
	t        testing.TB
	url      string // the proxy's root
	upstream string // the upstream's root
	options  proxy.Options
	server   *httptest.Server // nil if the transport is a directTransport
}

// newRig starts both. limit is the --limit flag, config the config file's text,
// and tweak may change the proxy's options.
func newRig(t testing.TB, upstream http.Handler, limit int, config string, tweak ...func(*proxy.Options)) *rig {
	t.Helper()
	url := serve(t, upstream)
	options := proxy.Options{Config: configFor(t, url+"/v1", limit, config)}
	for _, change := range tweak {
		change(&options)
	}
	return startRig(t, url, options)
}

// startRig starts a proxy for an upstream that is already there. If it reaches
// the upstream by a directTransport, its clients reach it by one too.
func startRig(t testing.TB, upstream string, options proxy.Options) *rig {
	t.Helper()
	r := &rig{t: t, upstream: upstream, options: options}
	r.start()
	t.Cleanup(r.stop)
	return r
}

func (r *rig) start() {
	r.t.Helper()
	var err error
	if r.Proxy, err = proxy.New(r.options); err != nil {
		r.t.Fatal(err)
	}
	if _, direct := r.options.Transport.(directTransport); direct {
		r.url = "http://localhost"
		return
	}
	r.server = httptest.NewServer(r.Proxy)
	r.url = r.server.URL
}

func (r *rig) stop() {
	if r.server != nil {
		r.server.Close()
	}
	if err := r.Close(); err != nil {
		r.t.Error(err)
	}
}

// restart replaces the proxy with one that has only the store to go by.
func (r *rig) restart() {
	r.stop()
	r.start()
}

// replica starts another proxy with the same upstream and store.
func (r *rig) replica() *rig { return startRig(r.t, r.upstream, r.options) }

func (r *rig) client(d fake.Dialect) fake.Client {
	if r.server == nil {
		return fake.Client{URL: r.url, Dialect: d, HTTP: &http.Client{Transport: directTransport{r.Proxy}}}
	}
	return fake.Client{URL: r.url, Dialect: d, HTTP: r.server.Client()}
}

// send makes one turn, which must succeed, and waits for the work that it starts.
func (r *rig) send(d fake.Dialect, c *fake.Conversation) (fake.Message, http.Header) {
	r.t.Helper()
	reply, header, err := r.client(d).Send(r.t.Context(), c)
	if err != nil {
		r.t.Fatalf("turn with %d messages: %v", len(c.Messages), err)
	}
	r.Wait()
	return reply, header
}

// post sends a body as it is, and returns the reply with its body read.
func (r *rig) post(d fake.Dialect, body []byte) (status int, header http.Header, reply string) {
	r.t.Helper()
	resp, err := r.client(d).Post(r.t.Context(), d.Path(), body)
	if err != nil {
		r.t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		r.t.Fatal(err)
	}
	r.Wait()
	return resp.StatusCode, resp.Header, string(text)
}

func inEachDialect(t *testing.T, test func(t *testing.T, d fake.Dialect)) {
	t.Helper()
	for _, d := range fake.Dialects {
		t.Run(string(d), func(t *testing.T) { test(t, d) })
	}
}

func inEachDialectsBubble(t *testing.T, test func(t *testing.T, d fake.Dialect)) {
	t.Helper()
	inEachDialect(t, func(t *testing.T, d fake.Dialect) { synctest.Test(t, func(t *testing.T) { test(t, d) }) })
}

// serve runs a server until the test ends, and returns its URL.
func serve(t testing.TB, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func parseConfig(t testing.TB, text string, options policy.Options) *policy.Config {
	t.Helper()
	config, err := policy.Parse("config.yaml", []byte(text), options)
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func configFor(t testing.TB, upstream string, limit int, text string) *policy.Config {
	t.Helper()
	return parseConfig(t, text, policy.Options{Upstream: upstream, Limit: limit})
}

func withSteps(steps string) string { return "policies: {default: {steps: " + steps + "}}" }

func storeAt(location string) func(*proxy.Options) {
	return func(o *proxy.Options) { o.Store = location }
}

func logTo(w io.Writer) func(*proxy.Options) {
	return func(o *proxy.Options) { o.Log = zerolog.New(w) }
}

// collector collects values from many goroutines.
type collector[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *collector[T]) add(v T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, v)
}

func (l *collector[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.items)
}

type logBuffer struct{ collector[string] }

func (l *logBuffer) Write(line []byte) (int, error) { l.add(string(line)); return len(line), nil }
func (l *logBuffer) String() string                 { return strings.Join(l.all(), "") }

// A bench is a proxy around a handler, with no sockets, so that synctest can see through it.
type bench struct {
	*proxy.Proxy
	t       *testing.T
	handler http.Handler
}

func newBench(t *testing.T, upstream http.Handler, limit int, config string) *bench {
	t.Helper()
	p, err := proxy.New(proxy.Options{Config: configFor(t, "", limit, config)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := p.Close(); err != nil {
			t.Error(err)
		}
	})
	return &bench{p, t, p.Wrap(upstream)}
}

// send makes a request as the caller with that key. It may run in any goroutine.
func (b *bench) send(d fake.Dialect, key string, c *fake.Conversation) wireReply {
	client := fake.Client{URL: "http://localhost", Dialect: d, Key: key, HTTP: &http.Client{Transport: directTransport{b.handler}}}
	resp, err := client.Post(b.t.Context(), d.Path(), c.Body(d))
	if err != nil {
		return wireReply{err: err}
	}
	defer func() { _ = resp.Body.Close() }()
	body, err := io.ReadAll(resp.Body)
	return wireReply{resp.StatusCode, resp.Header, string(body), err}
}

// pass makes a request that must succeed.
func (b *bench) pass(d fake.Dialect, key string, c *fake.Conversation) http.Header {
	b.t.Helper()
	got := b.send(d, key, c)
	if got.status != http.StatusOK || got.err != nil {
		b.t.Errorf("%s: got %+v", key, got)
	}
	return got.header
}
