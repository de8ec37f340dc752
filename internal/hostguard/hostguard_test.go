package hostguard_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"

	"github.com/pleat/pleat/internal/hostguard"
)

// served reports whether a request for host gets through to a server on listen.
func served(t *testing.T, listen, host string) bool {
	t.Helper()
	reached := false
	addr := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(listen))
	h := hostguard.Wrap(addr, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached = true }))
	r, w := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
	r.Host = host
	r.Header.Set("X-Forwarded-Host", "localhost")
	h.ServeHTTP(w, r)
	if !reached && w.Code != http.StatusForbidden {
		t.Errorf("Host %q was refused with status %d, want 403", host, w.Code)
	}
	return reached
}

func TestLoopbackServesOnlyLocalNames(t *testing.T) {
	hosts := map[string]bool{
		"localhost": true, "LocalHost:8484": true, "127.0.0.1:9": true, "127.8.8.8": true, "[::1]:8484": true, "[::1]": true, "": true,
		"example.com": false, "example.com:8484": false, "localhost.example.com": false, "127.0.0.1.example.com": false,
		"localhost:80@example.com": false, "192.0.2.1": false, "0.0.0.0:8484": false, ":8484": false,
	}
	for _, listen := range []string{"127.0.0.1:8484", "[::1]:8484"} {
		for host, want := range hosts {
			if got := served(t, listen, host); got != want {
				t.Errorf("on %s, Host %q served = %v, want %v", listen, host, got, want)
			}
		}
	}
}

func TestOtherAddressesServeAnyName(t *testing.T) {
	for _, listen := range []string{"0.0.0.0:8484", "[::]:8484", "192.0.2.1:8484"} {
		if !served(t, listen, "pleat.example.com") {
			t.Errorf("on %s, a DNS name was refused", listen)
		}
	}
}
