package main

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/pleat/pleat/internal/hostguard"
	"github.com/pleat/pleat/proxy"
)

// A frontend is a proxy that is serving on a listener.
type frontend struct {
	addr   string
	proxy  *proxy.Proxy
	server *http.Server
	// failed receives the error that ends serving.
	failed chan error
}

// startFrontend serves on l, with the store that the flags name.
func (f storeFlags) startFrontend(l net.Listener, o proxy.Options) (*frontend, error) {
	var err error
	if o.Store, err = f.location(); err != nil {
		return nil, err
	}
	o.StoreMaxBytes = int64(f.StoreSize)
	p, err := proxy.New(o)
	if err != nil {
		return nil, err
	}
	front := &frontend{
		addr:   l.Addr().String(),
		proxy:  p,
		server: newServer(hostguard.Wrap(l.Addr(), p), o.Log),
		failed: make(chan error, 1),
	}
	go func() { front.failed <- front.server.Serve(l) }()
	return front, nil
}

// startPrivate serves on a free port of loopback, for the length of one command.
func (f storeFlags) startPrivate(o proxy.Options) (*frontend, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return f.startFrontend(l, o)
}

// stop lets open requests, then background summaries and hooks, finish. It cuts
// those that outlast the deadline or ctx, and reports whether there were none.
func (f *frontend) stop(ctx context.Context, deadline time.Duration) (drained bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	done := make(chan struct{})
	go func() {
		if f.server.Shutdown(ctx) == nil {
			f.proxy.Wait()
			close(done)
		}
	}()
	select {
	case <-done:
		drained = true
	case <-ctx.Done():
		_ = f.server.Close()
	}
	return drained, f.proxy.Close()
}
