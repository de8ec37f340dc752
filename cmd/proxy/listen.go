package main

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"syscall"
	"time"

	"github.com/rs/zerolog"
)

const (
	headerTimeout = 10 * time.Second
	// idleTimeout outlasts the pools of common clients and balancers, so that
	// they close first and never send a request into a closing connection.
	idleTimeout = 11 * time.Minute

	windowsAddrInUse = syscall.Errno(10048) // WSAEADDRINUSE
)

// listen opens the address that the named flag gave.
func listen(flag, addr string) (net.Listener, error) {
	if _, _, err := net.SplitHostPort(addr); err != nil {
		return nil, fmt.Errorf("%s: %q is not HOST:PORT, such as 127.0.0.1:8484", flag, addr)
	}
	l, err := net.Listen("tcp", addr)
	switch {
	case errors.Is(err, syscall.EADDRINUSE), errors.Is(err, windowsAddrInUse):
		return nil, fmt.Errorf("%s is in use, perhaps by another Pleat: stop that program, "+
			"or choose another port with %s HOST:PORT (port 0 picks a free one)", addr, flag)
	case err != nil:
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return l, nil
}

// newServer has no read or write time-out: a stream may last as long as it
// makes progress, and the proxy times stalled bodies and replies itself.
func newServer(h http.Handler, log zerolog.Logger) *http.Server {
	return &http.Server{
		Handler:           h,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       idleTimeout,
		ErrorLog:          slog.NewLogLogger(zerolog.NewSlogHandler(log), slog.LevelError),
	}
}

// localURL returns the URL at which a client on this machine reaches l.
func localURL(l net.Listener) string {
	addr := l.Addr().(*net.TCPAddr)
	if addr.IP.IsUnspecified() {
		return "http://127.0.0.1:" + strconv.Itoa(addr.Port)
	}
	return "http://" + addr.String()
}
