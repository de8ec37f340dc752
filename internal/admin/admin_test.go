package admin

import (
	"encoding/base64"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pleat/pleat/internal/telemetry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	loopback   = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 8485}
	everywhere = &net.TCPAddr{IP: net.IPv6unspecified, Port: 8485}

	privatePaths = []string{"/", "/metrics", "/static/live.js"}
	healthPaths  = []string{"/healthz", "/readyz"}
)

func newAdmin(tb testing.TB, o Options) *Admin {
	tb.Helper()
	if o.Addr == nil {
		o.Addr = loopback
	}
	o.Metrics = telemetry.NewMetrics()
	a, err := New(o)
	if err != nil {
		tb.Fatal(err)
	}
	return a
}

// get calls a's handler, with headers written as "Name: value".
func get(tb testing.TB, a *Admin, path string, headers ...string) *httptest.ResponseRecorder {
	tb.Helper()
	r := httptest.NewRequestWithContext(tb.Context(), http.MethodGet, "http://localhost:8485"+path, nil)
	for _, header := range headers {
		if name, value, _ := strings.Cut(header, ": "); name == "Host" {
			r.Host = value
		} else {
			r.Header.Set(name, value)
		}
	}
	w := httptest.NewRecorder()
	a.ServeHTTP(w, r)
	return w
}

func wantStatus(t *testing.T, a *Admin, status int, paths []string, headers ...string) {
	t.Helper()
	for _, path := range paths {
		if got := get(t, a, path, headers...).Code; got != status {
			t.Errorf("%s with %q: status %d, want %d", path, headers, got, status)
		}
	}
}

func TestLoopbackRefusesOtherHostsAndOrigins(t *testing.T) {
	a := newAdmin(t, Options{})
	for _, paths := range [][]string{privatePaths, healthPaths} {
		wantStatus(t, a, http.StatusOK, paths)
		wantStatus(t, a, http.StatusOK, paths, "Origin: http://localhost:8485")
		wantStatus(t, a, http.StatusForbidden, paths, "Host: example.com:8485", "Origin: http://example.com:8485")
		for _, origin := range []string{"https://example.com", "http://localhost:3000", "null", "://"} {
			wantStatus(t, a, http.StatusForbidden, paths, "Origin: "+origin)
		}
	}
}

func TestBeyondLoopbackThereMustBeAToken(t *testing.T) {
	for _, addr := range []net.Addr{everywhere, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}, nil} {
		if _, err := New(Options{Addr: addr}); err == nil || !strings.Contains(err.Error(), "needs a token") {
			t.Errorf("New on %v: error = %v", addr, err)
		}
	}
}

func TestTokenGuardsAllButHealth(t *testing.T) {
	basic := func(pair string) string { return "Basic " + base64.StdEncoding.EncodeToString([]byte(pair)) }
	for _, addr := range []net.Addr{everywhere, loopback} {
		a := newAdmin(t, Options{Addr: addr, Token: "s3:cret"})
		wantStatus(t, a, http.StatusOK, healthPaths)
		for _, good := range []string{"Bearer s3:cret", "bearer s3:cret", basic("anyone:s3:cret"), basic(":s3:cret")} {
			wantStatus(t, a, http.StatusOK, privatePaths, "Authorization: "+good)
		}
		for _, bad := range []string{"", "Bearer ", "Bearer s3:cre", "Bearer s3:cret2", "s3:cret", basic("s3:cret")} {
			wantStatus(t, a, http.StatusUnauthorized, privatePaths, "Authorization: "+bad)
		}
		wantStatus(t, a, http.StatusForbidden, privatePaths, "Authorization: Bearer s3:cret", "Origin: https://example.com")
		if got := get(t, a, "/").Header().Get("WWW-Authenticate"); !strings.HasPrefix(got, "Basic ") {
			t.Errorf("WWW-Authenticate = %q, so a browser would not ask", got)
		}
	}
}

func TestReadinessFollowsTheCaller(t *testing.T) {
	ready := true
	a := newAdmin(t, Options{Ready: func() bool { return ready }})
	wantStatus(t, a, http.StatusOK, healthPaths)
	ready = false
	wantStatus(t, a, http.StatusServiceUnavailable, []string{"/readyz"})
	wantStatus(t, a, http.StatusOK, []string{"/healthz"})
}

func TestPagesMayLoadOnlyEmbeddedFiles(t *testing.T) {
	got := get(t, newAdmin(t, Options{}), "/").Header().Get("Content-Security-Policy")
	if !strings.HasPrefix(got, "default-src 'none'") || strings.Contains(got, "unsafe") || !strings.Contains(got, "frame-ancestors 'none'") {
		t.Errorf("Content-Security-Policy = %q", got)
	}
}
