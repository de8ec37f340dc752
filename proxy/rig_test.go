package proxy_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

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
	server   *httptest.Server
}

// newRig starts both. limit is the --limit flag, config the config file's text,
// and tweak may change the proxy's options.
func newRig(t testing.TB, upstream http.Handler, limit int, config string, tweak ...func(*proxy.Options)) *rig {
	t.Helper()
	server := httptest.NewServer(upstream)
	t.Cleanup(server.Close)
	parsed, err := policy.Parse("config.yaml", []byte(config), policy.Options{Upstream: server.URL + "/v1", Limit: limit})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{t: t, upstream: server.URL, options: proxy.Options{Config: parsed}}
	for _, change := range tweak {
		change(&r.options)
	}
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
	r.server = httptest.NewServer(r.Proxy)
	r.url = r.server.URL
}

func (r *rig) stop() {
	r.server.Close()
	if err := r.Close(); err != nil {
		r.t.Error(err)
	}
}

// restart replaces the proxy with one that has only the store to go by.
func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) client(d fake.Dialect) fake.Client {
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
