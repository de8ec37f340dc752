package main

import (
	"context"
	"net/http"
	"net/http/httputil"
	"net/url"
	"sync"
	"time"
)

const probeInterval = 200 * time.Millisecond

// A balancer takes turns among the replicas that are ready. It never retries,
// so every failure reaches the client.
type balancer struct {
	url string

	mu       sync.Mutex
	replicas []*pleat
	ready    []*url.URL
	next     int
}

func (r *rig) startBalancer(ctx context.Context, replicas ...*pleat) *balancer {
	b := &balancer{replicas: replicas}
	b.probe(ctx)
	forward := &httputil.ReverseProxy{Transport: r.client.Transport, Rewrite: b.pick}
	b.url = r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		// Otherwise the server closes the request's body when the reply starts, and a
		// transport that has yet to see that body's end drops the connection.
		_ = http.NewResponseController(w).EnableFullDuplex()
		forward.ServeHTTP(w, request)
	}))
	ctx, cancel := context.WithCancel(ctx)
	var prober sync.WaitGroup
	prober.Go(func() {
		for sleep(ctx, probeInterval) {
			b.probe(ctx)
		}
	})
	r.cleanups = append(r.cleanups, prober.Wait, cancel)
	return b
}

func (b *balancer) add(p *pleat) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replicas = append(b.replicas, p)
}

func (b *balancer) probe(ctx context.Context) {
	b.mu.Lock()
	replicas := b.replicas
	b.mu.Unlock()
	var ready []*url.URL
	for _, p := range replicas {
		// Once a replica has gone, its port may be anyone's.
		if !p.alive() {
			continue
		}
		if _, err := p.get(ctx, "/readyz"); err != nil {
			continue
		}
		if target, err := url.Parse(p.URL); err == nil {
			ready = append(ready, target)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ready = ready
}

// pick leaves the request without a host, which makes it a 502, if no replica is ready.
func (b *balancer) pick(r *httputil.ProxyRequest) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.ready) > 0 {
		b.next++
		r.SetURL(b.ready[b.next%len(b.ready)])
	}
}
