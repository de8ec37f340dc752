package proxy

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"
)

func (p *Proxy) newTransport() *http.Transport {
	return &http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			dialer := net.Dialer{Timeout: p.config.Load().Limits.ConnectTimeout}
			return dialer.DialContext(ctx, network, address)
		},
		TLSHandshakeTimeout: p.config.Load().Limits.ConnectTimeout,
		ForceAttemptHTTP2:   true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: time.Minute},
		DisableCompression:  true, // the client's Accept-Encoding decides
		MaxIdleConnsPerHost: 256,
		IdleConnTimeout:     90 * time.Second,
		WriteBufferSize:     smallestPooled,
	}
}

var errSilent = errors.New("the upstream went silent")

// send makes one call to the upstream. There is no limit on the whole of it,
// only on the wait for its headers and on each silence in its body.
func (x *exchange) send(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancelCause(r.Context())
	watchdog := time.AfterFunc(x.config.Limits.ReplyTimeout, func() { cancel(errSilent) })
	resp, err := x.next.RoundTrip(r.WithContext(ctx))
	watchdog.Stop()
	switch {
	case err != nil:
		if errors.Is(context.Cause(ctx), errSilent) {
			err = errSilent
		}
		cancel(nil)
		return nil, err
	case resp.StatusCode == http.StatusSwitchingProtocols: // the body is the connection, and ends with the request
		context.AfterFunc(r.Context(), func() { cancel(nil) })
		return resp, nil
	}
	resp.Body = &upstreamBody{ReadCloser: resp.Body, watchdog: watchdog, idle: x.config.Limits.IdleTimeout, cancel: cancel}
	if err := x.explainNotFound(resp); err != nil {
		return nil, err
	}
	return resp, nil
}

// An upstreamBody ends a reply when the upstream stops sending.
type upstreamBody struct {
	io.ReadCloser
	watchdog *time.Timer
	idle     time.Duration
	cancel   context.CancelCauseFunc
}

func (b *upstreamBody) Read(p []byte) (int, error) {
	b.watchdog.Reset(b.idle)
	defer b.watchdog.Stop()
	return b.ReadCloser.Read(p)
}

func (b *upstreamBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
