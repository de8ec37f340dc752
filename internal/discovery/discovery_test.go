package discovery

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A rig is a Finder and a fake upstream that it reaches without a network, so
// that tests can run on a fake clock.
type rig struct {
	*Finder
	*fake
	t       *testing.T
	latency time.Duration
	inspect func(*http.Request)
}

func withRig(t *testing.T, r routes, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		rig := &rig{Finder: New(), fake: &fake{routes: r}, t: t, inspect: func(*http.Request) {}}
		defer rig.Close()
		test(t, rig)
	})
}

func (r *rig) RoundTrip(req *http.Request) (*http.Response, error) {
	r.inspect(req)
	select {
	case <-time.After(r.latency):
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	w := httptest.NewRecorder()
	r.ServeHTTP(w, req)
	return w.Result(), nil
}

func (r *rig) query(model, key string) Query {
	q := Query{Base: &url.URL{Scheme: "http", Host: "127.0.0.1", Path: "/v1"}, Model: model, Header: http.Header{"Authorization": {"Bearer " + key}}, Transport: r}
	copy(q.Tenant[:], key)
	return q
}

// expect checks the window that a query gets, and how long it waits.
func (r *rig) expect(model, key string, tokens int, wait time.Duration) {
	r.t.Helper()
	began := time.Now()
	got, _ := r.Window(r.t.Context(), r.query(model, key))
	if waited := time.Since(began); got.Tokens != tokens || waited != wait {
		r.t.Errorf("%s for %s: got %d after %v, want %d after %v", model, key, got.Tokens, waited, tokens, wait)
	}
}

func (r *rig) expectCalls(want string) {
	r.t.Helper()
	r.flights.Wait()
	if got := r.calls(); got != want {
		r.t.Errorf("asked %q, want %q", got, want)
	}
}

func TestConcurrentQueriesShareOneCall(t *testing.T) {
	withRig(t, routes{"/v1/models": vLLM(8192)}, func(_ *testing.T, r *rig) {
		r.latency = 50 * time.Millisecond
		var wg sync.WaitGroup
		for range 50 {
			wg.Go(func() { r.expect("m", "a", 8192, r.latency) })
		}
		wg.Wait()
		r.expect("m", "a", 8192, 0)
		r.expectCalls("/v1/models")
	})
}

func TestSlowUpstreamHoldsARequestOnce(t *testing.T) {
	withRig(t, routes{"/v1/models": vLLM(8192)}, func(_ *testing.T, r *rig) {
		r.latency = time.Second
		r.expect("m", "a", 0, maxWait)
		r.expect("m", "a", 0, 0)
		r.expectCalls("/v1/models")
		r.expect("m", "a", 8192, 0)
	})
}

func TestHungUpstreamIsLeftAlone(t *testing.T) {
	withRig(t, routes{}, func(_ *testing.T, r *rig) {
		r.latency = time.Hour
		r.expect("m", "a", 0, maxWait)
		time.Sleep(askTimeout)
		r.expect("other", "b", 0, 0)
		time.Sleep(failedTTL)
		r.expect("m", "a", 0, 0)
	})
}

func TestQuestionsUnderWayAreBounded(t *testing.T) {
	withRig(t, routes{}, func(_ *testing.T, r *rig) {
		r.latency = time.Hour
		var wg sync.WaitGroup
		for i := range maxFlights {
			wg.Go(func() { r.expect(strconv.Itoa(i), "a", 0, maxWait) })
		}
		wg.Wait()
		r.expect("one more", "a", 0, 0)
	})
}

func TestStaleAnswerServesWhileItIsRenewed(t *testing.T) {
	withRig(t, routes{"/v1/models": vLLM(8192)}, func(_ *testing.T, r *rig) {
		r.latency = time.Millisecond
		r.expect("m", "a", 8192, r.latency)

		r.set("/v1/models", "503")
		time.Sleep(servedTTL)
		r.expect("m", "a", 8192, 0)
		r.expectCalls("/v1/models /v1/models")

		r.set("/v1/models", vLLM(4096))
		time.Sleep(failedTTL)
		r.expect("m", "a", 8192, 0)
		r.expectCalls("/v1/models")
		r.expect("m", "a", 4096, 0)
	})
}

func TestSilentUpstreamIsAskedOnceForEveryone(t *testing.T) {
	for _, other := range []string{"404", "403", "500"} {
		withRig(t, routes{"/v1/models": plainList, "*": other}, func(_ *testing.T, r *rig) {
			var wg sync.WaitGroup
			for i := range 8 {
				wg.Go(func() { r.expect(strconv.Itoa(i), strconv.Itoa(i), 0, 0) })
			}
			wg.Wait()
			time.Sleep(silentTTL - time.Second)
			r.expect("m", "a", 0, 0)
			r.expectCalls("/v1/models /props /api/ps /api/v1/models /info")

			r.set("/v1/models", vLLM(8192))
			time.Sleep(time.Second)
			r.expect("m", "a", 8192, 0)
		})
	}
}

func TestOneTenantsDenialDoesNotBlindOthers(t *testing.T) {
	withRig(t, routes{"/v1/models": vLLM(8192)}, func(_ *testing.T, r *rig) {
		r.expect("m", "wrong", 0, 0)
		r.expect("m", "wrong", 0, 0)
		r.expect("m", "right", 8192, 0)
		r.expectCalls("/v1/models /v1/models")
	})
	// llama.cpp shows its list to anyone, and its size only to those with the key.
	withRig(t, routes{"/v1/models": llamaList, "/props": "401"}, func(_ *testing.T, r *rig) {
		r.expect("m", "a", 0, 0)
		r.set("/props", llamaProps)
		r.expect("m", "b", 2048, 0)
	})
}

func TestOllamaIsFollowedAsItLoadsAndUnloads(t *testing.T) {
	withRig(t, routes{"/v1/models": ollamaList, "/api/ps": nothingLoaded, "/api/show": ollamaShow}, func(_ *testing.T, r *rig) {
		r.expect("m", "a", ollamaDefault, 0)
		r.expectCalls("/v1/models /api/ps /api/show")

		r.set("/api/ps", ollamaLoaded)
		time.Sleep(provisionalTTL)
		r.expect("m", "a", 32768, 0) // The guess is not served again.
		r.expectCalls("/api/ps")

		r.set("/api/ps", nothingLoaded)
		r.expect("m:latest", "b", 32768, 0)
		r.expectCalls("/api/ps")

		r.set("/api/ps", `{"models":[{"name":"m:latest","context_length":8192}]}`)
		time.Sleep(loadedTTL)
		r.expect("m", "a", 32768, 0)
		r.expectCalls("/api/ps")
		r.expect("m", "a", 8192, 0)
	})
}

func TestAnotherServerMayTakeTheAddress(t *testing.T) {
	withRig(t, routes{"/v1/models": llamaList, "/props": llamaProps}, func(_ *testing.T, r *rig) {
		r.expect("m", "a", 2048, 0)
		r.set("/props", "404")
		r.set("/v1/models", vLLM(8192))
		r.expect("m", "b", 8192, 0)

		r.set("/v1/models", plainList)
		time.Sleep(servedTTL)
		r.expect("m", "c", 0, 0)
		r.expect("m", "b", 0, 0)
	})
}

func TestCallsCarryTheCredentialButNotTheContext(t *testing.T) {
	type private struct{}
	withRig(t, routes{"/v1/models": vLLM(8192)}, func(t *testing.T, r *rig) {
		r.latency = time.Millisecond
		r.inspect = func(req *http.Request) {
			if req.Header.Get("Authorization") != "Bearer a" || req.Header.Get("X-Pleat-Purpose") != "discovery" || req.Header.Get("Anthropic-Version") == "" {
				t.Errorf("headers = %v", req.Header)
			}
			if req.Context().Value(private{}) != nil {
				t.Error("the call has the caller's context")
			}
		}
		ctx, cancel := context.WithCancel(context.WithValue(t.Context(), private{}, true))
		cancel()
		q := r.query("m", "a")
		if _, ok := r.Window(ctx, q); ok || len(q.Header) != 1 {
			t.Errorf("a cancelled query waited (%t) or had its headers changed: %v", ok, q.Header)
		}
		q.Header.Set("Authorization", "Bearer wrong")
		r.expectCalls("/v1/models")
		r.expect("m", "a", 8192, 0)
	})
}

func TestCloseEndsCalls(t *testing.T) {
	withRig(t, routes{}, func(t *testing.T, r *rig) {
		r.latency = time.Hour
		r.expect("m", "a", 0, maxWait)
		began := time.Now()
		r.Close()
		if waited := time.Since(began); waited != 0 {
			t.Errorf("Close took %v", waited)
		}
		r.expect("other", "a", 0, 0)
	})
}

func BenchmarkCachedWindow(b *testing.B) {
	r := &rig{Finder: New(), fake: &fake{routes: routes{"/v1/models": vLLM(8192)}}, inspect: func(*http.Request) {}}
	defer r.Close()
	q := r.query("m", "a")
	r.Window(b.Context(), q)
	r.flights.Wait()
	b.ReportAllocs()
	for b.Loop() {
		if _, ok := r.Window(b.Context(), q); !ok {
			b.Fatal("no window")
		}
	}
}
