package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
)

// A handlerTransport makes calls to a handler in this process, streaming its reply.
type handlerTransport struct {
	handler http.Handler
	// origin is the request being served. Every call gets its context's values,
	// on which the handler may rely for who the caller is.
	origin *http.Request
}

var errHandlerAborted = errors.New("the wrapped handler panicked")

func (t handlerTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(t.origin.Context()))
	body, pipe := io.Pipe()
	stop := context.AfterFunc(r.Context(), func() {
		cancel()
		pipe.CloseWithError(context.Cause(r.Context()))
	})
	in := r.Clone(ctx)
	in.Host, in.RemoteAddr, in.TLS, in.RequestURI = t.origin.Host, t.origin.RemoteAddr, t.origin.TLS, r.URL.RequestURI()
	if in.Body == nil {
		in.Body = http.NoBody
	}
	replied := make(chan *http.Response, 1)
	w := &pipeWriter{header: http.Header{}, pipe: pipe, replied: replied, reply: &http.Response{Body: body, Request: r}}
	go func() {
		defer func() {
			if fault := recover(); fault != nil {
				pipe.CloseWithError(errHandlerAborted)
			} else {
				w.WriteHeader(http.StatusOK)
			}
			_, _ = in.Body.Close(), pipe.Close()
			close(replied)
			stop()
			cancel()
		}()
		t.handler.ServeHTTP(w, in)
	}()
	select {
	case resp, ok := <-replied:
		if !ok {
			return nil, errHandlerAborted
		}
		return resp, nil
	case <-r.Context().Done():
		return nil, context.Cause(r.Context())
	}
}

// A pipeWriter turns what a handler writes into a reply that can be read as it comes.
type pipeWriter struct {
	header  http.Header
	pipe    *io.PipeWriter
	reply   *http.Response // nil once it is sent
	replied chan<- *http.Response
}

func (w *pipeWriter) Header() http.Header { return w.header }

func (w *pipeWriter) WriteHeader(status int) {
	reply := w.reply
	if reply == nil || status < http.StatusOK {
		return
	}
	reply.StatusCode, reply.Status, reply.Header = status, fmt.Sprint(status, " ", http.StatusText(status)), w.header.Clone()
	reply.ContentLength = -1
	if length, err := strconv.ParseInt(w.header.Get("Content-Length"), 10, 64); err == nil {
		reply.ContentLength = length
	}
	w.reply = nil
	w.replied <- reply
}

func (w *pipeWriter) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	return w.pipe.Write(p)
}

func (w *pipeWriter) Flush() { w.WriteHeader(http.StatusOK) }
