// Package exampletest runs an example's server behind a real proxy.
package exampletest

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

// Limit is the token limit of the proxy that [Start] returns.
const Limit = 8000

// Serve serves h until the test ends, and returns its URL.
func Serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

// Start returns a proxy in front of provider, configured by the example's own
// pleat.yaml with service in the place of the URL written there.
func Start(t *testing.T, provider *fake.Provider, written string, service http.Handler) *proxy.Proxy {
	t.Helper()
	yaml, err := os.ReadFile("pleat.yaml")
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Contains(yaml, []byte(written)) {
		t.Fatalf("pleat.yaml does not call %s", written)
	}
	yaml = bytes.ReplaceAll(yaml, []byte(written), []byte(Serve(t, service)))
	config, err := policy.Parse("pleat.yaml", yaml, policy.Options{Upstream: Serve(t, provider), Limit: Limit})
	if err != nil {
		t.Fatal(err)
	}
	pleat, err := proxy.New(proxy.Options{Config: config})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = pleat.Close() })
	return pleat
}

// Send posts conv, and fails the test unless it is answered with no fallback used.
func Send(t *testing.T, client fake.Client, conv *fake.Conversation) {
	t.Helper()
	_, header, err := client.Send(t.Context(), conv)
	if err != nil {
		t.Fatal(err)
	}
	if reason := header.Get("X-Pleat-Degraded"); reason != "" {
		t.Fatalf("degraded: %s", reason)
	}
}
