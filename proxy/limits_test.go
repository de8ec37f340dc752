package proxy_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/fake"
)

func padded(size int) string { return helloBody + strings.Repeat(" ", size-len(helloBody)) }

func chunked(body string) string { return fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body) }

func TestABodyOverTheLimitIsRefusedHoweverItComes(t *testing.T) {
	const limit = 100 << 10
	upstream := &tap{}
	r := newRig(t, upstream, 0, "limits: {body_bytes: 100KiB}")
	for name, send := range map[string]func(body string) wireReply{
		"plain": func(body string) wireReply { return r.raw("POST "+chatPath, body) },
		"chunked": func(body string) wireReply {
			return r.raw("POST "+chatPath, chunked(body), "Transfer-Encoding", "chunked")
		},
		"gzip": func(body string) wireReply {
			return r.raw("POST "+chatPath, compressed("gzip", body), "Content-Encoding", "gzip")
		},
		"zstd": func(body string) wireReply {
			return r.raw("POST "+chatPath, compressed("zstd", body), "Content-Encoding", "zstd")
		},
	} {
		before := upstream.count()
		wantFailure(t, fake.Chat, send(padded(limit+1)), http.StatusRequestEntityTooLarge, "request_too_large")
		if got := send(padded(limit)); got.status != http.StatusOK || got.header.Get("X-Pleat-Bypass") != "" || upstream.count() != before+1 {
			t.Errorf("%s, at the limit: got %+v", name, got)
		}
	}
	if got := r.raw("POST /v1/files", padded(2*limit)); got.status != http.StatusOK || len(upstream.last().body) != 2*limit {
		t.Errorf("a body that is not read: got %+v", got)
	}
}

func TestABodyThatIsDeclaredTooLargeIsRefusedBeforeItIsSent(t *testing.T) {
	r := newRig(t, &tap{}, 0, "")
	got := r.raw("POST /v1/messages", "", "Content-Length", fmt.Sprint(128<<20+1), "Expect", "100-continue")
	wantFailure(t, fake.Messages, got, http.StatusRequestEntityTooLarge, "request_too_large")
}

func TestADecompressionBombStopsAtTheLimit(t *testing.T) {
	// With little more room than the limit takes, reading on would end in a 503.
	r := newRig(t, &tap{}, 0, "limits: {body_bytes: 1MiB, buffer_bytes: 8MiB}")
	for _, encoding := range []string{"gzip", "zstd"} {
		part := compressed(encoding, strings.Repeat(" ", 256<<10))
		bomb := strings.Repeat(part, 1<<20/len(part))
		wantFailure(t, fake.Chat, r.raw("POST "+chatPath, bomb, "Content-Encoding", encoding), http.StatusRequestEntityTooLarge, "request_too_large")
	}
}

func TestAHistoryTooDeepOrTooLongIsRefused(t *testing.T) {
	upstream := &tap{}
	r := newRig(t, upstream, 0, "")
	deep := strings.Repeat("[", history.MaxDepth+1) + strings.Repeat("]", history.MaxDepth+1)
	for cause, bodies := range map[string][]string{
		"nested":   {`{"messages":[{"role":"user","content":` + deep + `}]}`, `{"x":` + deep + `,` + helloBody[1:]},
		"messages": {`{"messages":[` + strings.Repeat("1,", history.MaxMessages) + `1]}`},
	} {
		for _, body := range bodies {
			got := r.raw("POST "+chatPath, body)
			if wantFailure(t, fake.Chat, got, http.StatusBadRequest, "invalid_request"); !strings.Contains(got.body, cause) {
				t.Errorf("%s does not say %q", got.body, cause)
			}
		}
	}
	if upstream.count() != 0 {
		t.Error("the upstream was called")
	}
}

// checkOverload wants room for two requests that wait on release, one to a tenant.
func checkOverload(t *testing.T, b *bench, d fake.Dialect, request func(n int) *fake.Conversation, release chan struct{}) {
	t.Helper()
	var held sync.WaitGroup
	for n, key := range []string{"first", "second"} {
		held.Go(func() { b.pass(d, key, request(n)) })
		synctest.Wait()
		got := b.send(d, []string{"first", "third"}[n], request(2)) // past the tenant's share, and then past the whole
		if wantFailure(t, d, got, http.StatusServiceUnavailable, "overloaded"); got.header.Get("Retry-After") == "" {
			t.Error("no Retry-After")
		}
	}
	close(release)
	held.Wait()
	for _, key := range []string{"first", "third"} {
		synctest.Wait()
		b.pass(d, key, request(2))
	}
}

func TestBufferedBytesAreBoundedOverallAndForEachTenant(t *testing.T) {
	inEachDialectsBubble(t, func(t *testing.T, d fake.Dialect) {
		release := make(chan struct{})
		provider := &fake.Provider{Reply: func(*fake.Call) fake.Reply { return fake.Reply{Text: "ok", Wait: release} }}
		b := newBench(t, provider, 0, "limits: {buffer_bytes: 150KiB, tenant_buffer_bytes: 100KiB}")
		checkOverload(t, b, d, func(int) *fake.Conversation { return opening(filler(5000)) }, release) // 21 KB, which counts three times
	})
}

func TestSummariesInFlightAreBoundedOverallAndForEachTenant(t *testing.T) {
	inEachDialectsBubble(t, func(t *testing.T, d fake.Dialect) {
		release := make(chan struct{})
		provider := &fake.Provider{Summary: func(*fake.Call) fake.Reply { return fake.Reply{Text: "the notes", Wait: release} }}
		b := newBench(t, provider, 2000, "limits: {summaries: 2, tenant_summaries: 1}")
		checkOverload(t, b, d, func(n int) *fake.Conversation {
			c := talkOf(2400)
			c.Messages[0].Text = fmt.Sprint("Task ", n)
			return c
		}, release)
		if !provider.Last().Contains("the notes") {
			t.Error("a request that was turned away went without its summary afterwards")
		}
	})
}

func TestEveryWayThatARequestEndsGivesItsBytesBack(t *testing.T) {
	provider := &fake.Provider{Window: 4000}
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Hang-Up") != "" {
			panic(http.ErrAbortHandler)
		}
		provider.ServeHTTP(w, r)
	}), 0, "limits: {buffer_bytes: 30KiB}\nroutes: [{name: one, match: {path_prefix: /in}}]")
	const line = "POST /in" + chatPath
	long := string(talkOf(5000).Body(fake.Chat))
	for name, end := range map[string]func() wireReply{
		"forwarded":   func() wireReply { return r.raw(line, padded(20<<10), "Api-Key", "k") },
		"retried":     func() wireReply { return r.raw(line, long, "Api-Key", "k") },
		"bypassed":    func() wireReply { return r.raw(line, long[1:]) },
		"not decoded": func() wireReply { return r.raw(line, long, "Content-Encoding", "gzip") },
		"no room":     func() wireReply { return r.raw(line, compressed("gzip", long), "Content-Encoding", "gzip") },
		"too large":   func() wireReply { return r.raw(line, chunked(padded(40<<10)), "Transfer-Encoding", "chunked") },
		"broken":      func() wireReply { return r.raw(line, "2\r\n{}\r\nnot a chunk\r\n", "Transfer-Encoding", "chunked") },
		"refused":     func() wireReply { return r.raw(line, `{"messages":[],`+long[1:]) },
		"no route":    func() wireReply { return r.raw("POST "+chatPath, long) },
		"unreachable": func() wireReply { return r.raw(line, long, "X-Hang-Up", "yes") },
		"manual": func() wireReply {
			return r.raw("POST /pleat/compact", `{"path":"/in`+chatPath+`","request":`+long+"}", "Api-Key", "m")
		},
	} {
		end()
		r.Wait()
		// This body is only taken if nothing else is held. A transport may let go just after the reply.
		status := r.raw(line, padded(20<<10), "Api-Key", "k").status
		for tries := 0; status != http.StatusOK && tries < 100; tries++ {
			time.Sleep(10 * time.Millisecond)
			status = r.raw(line, padded(20<<10), "Api-Key", "k").status
		}
		if status != http.StatusOK {
			t.Fatalf("after a request that was %s, the next got %d", name, status)
		}
	}
}

func TestABodyOfUnknownLengthIsNotChargedForTextThatNeverCame(t *testing.T) {
	arrived, done := make(chan struct{}, 3), make(chan struct{})
	defer close(done)
	r := newRig(t, tapFunc(func(http.ResponseWriter, *http.Request) {
		arrived <- struct{}{}
		<-done
	}), 0, "limits: {buffer_bytes: 400KiB}")
	for n := range cap(arrived) { // each starts with a buffer of 64 KiB
		r.dial().request("POST "+chatPath, chunked(helloBody), "Transfer-Encoding", "chunked")
		select {
		case <-arrived:
		case <-time.After(time.Minute):
			t.Fatalf("only %d found room", n)
		}
	}
}

func TestATransportThatPanicsLeavesNoBytesHeld(t *testing.T) {
	b := newBench(t, &fake.Provider{}, 0, "limits: {buffer_bytes: 1KiB}")
	c := opening(filler(150))
	func() {
		defer func() { _ = recover() }()
		panics := transportFunc(func(*http.Request) (*http.Response, error) { panic("broken") })
		_, _, err := fake.Client{URL: "http://localhost", Dialect: fake.Chat, HTTP: &http.Client{Transport: b.RoundTripper(panics)}}.Send(t.Context(), c)
		t.Errorf("the panic became %v", err)
	}()
	b.pass(fake.Chat, "k", c)
}

func TestAStreamHoldsNoneOfItsRequestsBytes(t *testing.T) {
	done := make(chan struct{})
	defer close(done)
	r := newRig(t, tapFunc(func(w http.ResponseWriter, _ *http.Request) {
		flush(w, firstEvent)
		<-done
	}), 0, "limits: {buffer_bytes: 200KiB}")
	for range 6 { // there is room for three
		wantNext(t, r.dial().request("POST "+chatPath, padded(20<<10)).replies, "HTTP/1.1 200")
	}
}

func TestAStalledBodyTimesOut(t *testing.T) {
	r := newRig(t, &tap{}, 0, "limits: {body_timeout: 50ms}")
	wantFailure(t, fake.Messages, r.raw("POST /v1/messages", `{"model":`, "Content-Length", "100"), http.StatusRequestTimeout, "body_timeout")
}

func TestTheBodyTimeoutEndsWithTheBody(t *testing.T) {
	r := newRig(t, tapFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(400 * time.Millisecond) }), 0, "limits: {body_timeout: 200ms}")
	for _, client := range []wire{r.dial().request("POST "+chatPath, helloBody), r.dial().request("POST /v1/files", helloBody)} {
		if got := client.reply(nil); got.status != http.StatusOK {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAnUpstreamThatSendsNoHeadersTimesOut(t *testing.T) {
	inEachDialectsBubble(t, func(t *testing.T, d fake.Dialect) {
		b := newBench(t, tapFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }), 0, "limits: {reply_timeout: 3m}")
		start := time.Now()
		if wantFailure(t, d, b.send(d, "k", opening("Hello.")), http.StatusGatewayTimeout, "upstream_timeout"); time.Since(start) != 3*time.Minute {
			t.Errorf("gave up after %v", time.Since(start))
		}
	})
}

func TestOnlySilenceEndsAStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t, tapFunc(func(w http.ResponseWriter, r *http.Request) {
			for range 100 {
				time.Sleep(time.Minute)
				flush(w, firstEvent)
			}
			<-r.Context().Done()
		}), 0, "limits: {reply_timeout: 2m, idle_timeout: 5m}")
		start := time.Now()
		if got := b.send(fake.Chat, "k", opening("Hello.")); got.body != strings.Repeat(firstEvent, 100) || time.Since(start) != 105*time.Minute {
			t.Errorf("got %d events in %v", strings.Count(got.body, "data:"), time.Since(start))
		}
	})
}

func TestAnIdleStreamLooksCut(t *testing.T) {
	r := newRig(t, tapFunc(func(w http.ResponseWriter, r *http.Request) {
		flush(w, firstEvent)
		<-r.Context().Done()
	}), 0, "limits: {idle_timeout: 300ms}")
	if got := r.raw("POST "+chatPath, helloBody); got.body != firstEvent || !errors.Is(got.err, io.ErrUnexpectedEOF) {
		t.Errorf("got %+v", got)
	}
}

func TestACallersDeadlineDuringAFoldIsItsOwnError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := transportFunc(func(r *http.Request) (*http.Response, error) {
			<-r.Context().Done()
			return nil, r.Context().Err()
		})
		client := fake.Client{URL: "http://localhost", Dialect: fake.Chat, HTTP: &http.Client{Transport: newBench(t, nil, 2000, "").RoundTripper(silent)}}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Second)
		defer cancel()
		if _, _, err := client.Send(ctx, talkOf(2400)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
	})
}
