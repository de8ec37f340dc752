// Package hostguard keeps web pages away from a server that listens on loopback.
//
// A page can point its own DNS name at 127.0.0.1 and then read local servers as
// its own origin. Its requests still carry that name in Host, which gives it away.
package hostguard

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// Wrap returns next behind a check that Host names this machine, if addr is on
// loopback. Elsewhere the server's names are not known, and it returns next.
func Wrap(addr net.Addr, next http.Handler) http.Handler {
	if !IsLoopback(addr) {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !isLocal(r.Host) {
			http.Error(w, "pleat: this address is on loopback, so the Host header must be localhost or a loopback address; "+
				"to serve other names, listen on another interface", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// IsLoopback reports whether addr is a TCP address that only this machine can reach.
func IsLoopback(addr net.Addr) bool {
	tcp, ok := addr.(*net.TCPAddr)
	return ok && tcp.IP.IsLoopback()
}

// isLocal ignores the port, which a tunnel may change. It accepts an empty host:
// HTTP/1.0 health checks send none, and browsers always send one.
func isLocal(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if host == "" || strings.EqualFold(name, "localhost") {
		return true
	}
	ip, err := netip.ParseAddr(name)
	return err == nil && ip.IsLoopback()
}
