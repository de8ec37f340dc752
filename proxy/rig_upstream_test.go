package proxy_test

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"

	"github.com/pleat/pleat/internal/fake"
)

// A tap records the requests that reach an upstream, discovery aside.
type tap struct {
	next http.Handler // if nil, every answer is an empty object

	mu   sync.Mutex
	seen []tapped
}

type tapped struct {
	method, host, uri, body string
	header                  http.Header
}

func (u *tap) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Pleat-Purpose") == "discovery" {
		http.NotFound(w, r)
		return
	}
	body, _ := io.ReadAll(r.Body)
	u.mu.Lock()
	u.seen = append(u.seen, tapped{r.Method, r.Host, r.RequestURI, string(body), r.Header.Clone()})
	u.mu.Unlock()
	if r.Body = io.NopCloser(bytes.NewReader(body)); u.next == nil {
		_, _ = io.WriteString(w, "{}")
		return
	}
	u.next.ServeHTTP(w, r)
}

func (u *tap) count() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.seen)
}

func (u *tap) last() tapped {
	u.mu.Lock()
	defer u.mu.Unlock()
	if len(u.seen) == 0 {
		return tapped{}
	}
	return u.seen[len(u.seen)-1]
}

func tapFunc(f http.HandlerFunc) *tap { return &tap{next: f} }

// answering gives every request the same reply, with headers as name and value in turn.
func answering(status int, body string, headers ...string) *tap {
	return tapFunc(func(w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), headerOf(headers))
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

const firstEvent = "data: {\"choices\":[{\"delta\":{\"content\":\"one\"}}]}\n\n"

func flush(w http.ResponseWriter, text string) {
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func summaryCalls(p *fake.Provider) []*fake.Call {
	return slices.DeleteFunc(p.Calls(), func(c *fake.Call) bool { return !c.Summary })
}

// directTransport is a transport without sockets, which synctest can see through.
type directTransport struct{ http.Handler }

func (d directTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	d.ServeHTTP(w, r)
	return w.Result(), nil
}

type transportFunc func(*http.Request) (*http.Response, error)

func (f transportFunc) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }
