package proxy

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/pleat/pleat/history"
)

// ServeHTTP forwards a request to the upstream of the route that it matches.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	x := p.newExchange(p.transport)
	x.routed = true
	client := http.NewResponseController(w)
	if r.ContentLength != 0 {
		body := &clientBody{ReadCloser: r.Body, client: client, timeout: x.config.Limits.BodyTimeout}
		defer body.detach()
		r = r.WithContext(r.Context())
		r.Body = body
	}
	x.serve(clientWriter{w, client, x.config.Limits.IdleTimeout}, r)
}

// Wrap returns a handler that folds requests before next sees them. Summary
// calls go to next too. Routes choose the policy; their upstreams are not used,
// and a request that matches none gets the default policy.
func (p *Proxy) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, read := history.EndpointAt(r.URL.Path); !read && !isManual(r) {
			next.ServeHTTP(w, r)
			return
		}
		p.newExchange(handlerTransport{next, r}).serve(w, r)
	})
}

// RoundTripper returns a transport that folds requests and sends them through
// next, or [http.DefaultTransport] if that is nil, to their own URL. Routes
// work as for [Proxy.Wrap].
func (p *Proxy) RoundTripper(next http.RoundTripper) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return inProcess{p, next}
}

type inProcess struct {
	proxy *Proxy
	next  http.RoundTripper
}

func (t inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	x := t.proxy.newExchange(t.next)
	resp, err := x.RoundTrip(r.Clone(r.Context()))
	if err != nil {
		_ = x.unreachable(err) // for the record: the caller gets the error itself
	}
	if err != nil || resp.StatusCode == http.StatusSwitchingProtocols {
		x.finish()
		return resp, err
	}
	resp.Body = &finishingBody{ReadCloser: resp.Body, finish: sync.OnceFunc(x.finish)}
	return resp, nil
}

type finishingBody struct {
	io.ReadCloser
	finish func()
}

func (b *finishingBody) Close() error {
	defer b.finish()
	return b.ReadCloser.Close()
}

// serve relays the exchange's reply to w. A reply that is cut upstream aborts
// the handler, so that it looks cut to the client.
func (x *exchange) serve(w http.ResponseWriter, r *http.Request) {
	aborted := true
	defer func() {
		if aborted && x.record.Status != 0 && r.Context().Err() == nil {
			x.record.Error = "the upstream's reply broke off, or was silent for longer than limits.idle_timeout"
		}
		x.finish()
	}()
	if _, set := w.Header()["Content-Type"]; !set {
		w.Header()["Content-Type"] = nil // or the server would guess one where the upstream sent none
	}
	relay := httputil.ReverseProxy{Rewrite: keepAsSent, Transport: x, BufferPool: copyBuffers{}, ErrorLog: silent, ErrorHandler: x.writeUnreachable}
	relay.ServeHTTP(w, r)
	aborted = false
	if w.Header()["Content-Length"] != nil { // the client need not wait for the log line
		_ = http.NewResponseController(w).Flush()
	}
}

// keepAsSent puts back what ReverseProxy takes out of a request.
func keepAsSent(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	for _, name := range [...]string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}

var silent = log.New(io.Discard, "", 0) // each request has its own log line

const copyBufferSize = 32 << 10

type copyBuffers struct{}

var copyBufferPool = sync.Pool{New: func() any { return new([copyBufferSize]byte) }}

func (copyBuffers) Get() []byte  { return copyBufferPool.Get().(*[copyBufferSize]byte)[:] }
func (copyBuffers) Put(b []byte) { copyBufferPool.Put((*[copyBufferSize]byte)(b)) }

// A clientBody ends a request whose body has stalled, however long it may be.
type clientBody struct {
	io.ReadCloser
	timeout time.Duration

	mu     sync.Mutex
	client *http.ResponseController // nil once the body or the handler has ended
}

func (b *clientBody) Read(p []byte) (int, error) {
	b.setDeadline(time.Now().Add(b.timeout))
	n, err := b.ReadCloser.Read(p)
	if err == io.EOF {
		b.setDeadline(time.Time{})
		b.detach()
	}
	return n, err
}

func (b *clientBody) setDeadline(t time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.client != nil {
		_ = b.client.SetReadDeadline(t) // a server without deadlines has its own
	}
}

// detach is needed because a transport may still read after the handler has returned.
func (b *clientBody) detach() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.client = nil
}

// A clientWriter ends a reply that the client has stopped reading.
type clientWriter struct {
	http.ResponseWriter
	client  *http.ResponseController
	timeout time.Duration
}

func (w clientWriter) Write(p []byte) (int, error) {
	_ = w.client.SetWriteDeadline(time.Now().Add(2 * w.timeout)) // as in setDeadline; it also covers the silence before the reply's end
	return w.ResponseWriter.Write(p)
}

func (w clientWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
