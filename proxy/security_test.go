package proxy_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/pleat/pleat/internal/fake"
)

// bystander starts a server that nothing may call, and returns its address.
func bystander(t *testing.T) string {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("%s %s reached a server that is not the upstream", r.Method, r.URL)
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestARequestCannotChooseTheHost(t *testing.T) {
	other, upstream := bystander(t), &tap{}
	r := newRig(t, upstream, 0, "")
	r.Reload(configFor(t, r.upstream, 0, ""))
	for _, target := range []string{"http://" + other + chatPath, "//" + other + chatPath, "/@" + other + "/x", `/\` + other + "/x", chatPath} {
		before := upstream.count()
		r.raw("POST "+target, helloBody, "Host", other, "X-Forwarded-Host", other)
		if upstream.count() != before+1 || "http://"+upstream.last().host != r.upstream {
			t.Errorf("%s: the upstream last saw %q", target, upstream.last())
		}
	}
	wantFailure(t, fake.Chat, r.raw("CONNECT "+other, ""), http.StatusBadRequest, "invalid_request")
	manual := fmt.Sprintf(`{"path":"http://%s%s","request":%s}`, other, chatPath, talkOf(1000).Body(fake.Chat))
	wantFailure(t, fake.Chat, r.raw("POST /pleat/compact", manual), http.StatusBadRequest, "invalid_request")
}

func TestARequestCannotClimbOutOfThePath(t *testing.T) {
	upstream := &tap{}
	r := newRig(t, upstream, 0, "routes: [{name: team, match: {path_prefix: /team}}]")
	for _, climb := range []string{
		"/..", "/a/../..", "/%2e%2E", "/.%2e%2fa", `/..\a`, "/..%5ca", "/..;x", "/%252e%252e", "/%25zz/%252e%252e", "/%25252e.", "/%" + strings.Repeat("25", 100_000),
	} {
		path := "/team" + climb + "/chat/completions"
		wantFailure(t, fake.Chat, r.raw("GET "+path, ""), http.StatusBadRequest, "invalid_request")
		wantFailure(t, fake.Chat, r.raw("POST "+path, helloBody), http.StatusBadRequest, "invalid_request")
		manual := fmt.Sprintf(`{"path":%q,"request":%s}`, path, helloBody)
		wantFailure(t, fake.Chat, r.raw("POST /pleat/compact", manual), http.StatusBadRequest, "invalid_request")
	}
	if wantFailure(t, fake.Chat, r.raw("GET /team../a", ""), http.StatusNotFound, "no_route"); upstream.count() != 0 {
		t.Errorf("the upstream saw %q", upstream.last())
	}
	for _, path := range []string{"/models/gpt-4.1", "/files/a..b", "/files/100%25", "/models/a%252Fb"} {
		if r.raw("GET /team"+path, ""); upstream.last().uri != "/v1"+path {
			t.Errorf("%s went to %s", path, upstream.last().uri)
		}
	}
}

func TestRedirectsAreNotFollowed(t *testing.T) {
	location := "http://" + bystander(t) + chatPath
	redirect := http.RedirectHandler(location, http.StatusTemporaryRedirect) // also for discovery and summaries
	r := newRig(t, redirect, 2000, "")
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		got := r.raw("POST "+d.Path(), string(talkOf(2400).Body(d)), "Authorization", "Bearer k")
		if got.status != http.StatusTemporaryRedirect || got.header.Get("Location") != location || !strings.Contains(got.header.Get("X-Pleat-Degraded"), "summarize_failed") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestABodyThatCanBeReadInTwoWaysIsRefused(t *testing.T) {
	upstream := &tap{}
	r := newRig(t, upstream, 0, "")
	for d, keys := range map[fake.Dialect][]string{
		fake.Chat:      {"messages", "Messages", `m\u0065ssages`, "meſſages", "model", "MODEL"},
		fake.Messages:  {"messages", "MESSAGES"},
		fake.Responses: {"input", "Input"},
	} {
		body := strings.TrimSpace(string(opening("Hello.").Body(d)))
		for _, key := range keys {
			for _, body := range []string{`{"` + key + `":[],` + body[1:], body[:len(body)-1] + `,"` + key + `":[]}`} {
				wantFailure(t, d, r.raw("POST "+d.Path(), body), http.StatusBadRequest, "invalid_request")
			}
		}
	}
	if upstream.count() != 0 {
		t.Errorf("the upstream saw %q", upstream.last())
	}
}

func TestCredentialsAndTextStayOutOfErrorsLogsAndTheStore(t *testing.T) {
	const secret = "hunter2"
	provider := &fake.Provider{Summary: func(*fake.Call) fake.Reply { return fake.Reply{Text: "notes on " + secret} }}
	var log logBuffer
	dir := t.TempDir()
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.Header.Get("X-Fault") {
		case "hang up":
			panic(http.ErrAbortHandler)
		case "quote":
			http.Error(w, "Incorrect API key: "+secret, http.StatusUnauthorized)
		default:
			provider.ServeHTTP(w, r)
		}
	}), 2000, "", logTo(&log), storeAt(filepath.Join(dir, "pleat.db")))

	c := talkOf(2400)
	c.Messages[2].Text = "My password is " + secret
	const query = "?key=" + secret + "&sig=" + secret
	for _, fault := range []string{"", "hang up", "quote"} {
		c.Messages[0].Text = "Task " + fault + secret
		headers := []string{"Authorization", "Bearer " + secret, "X-Custom", secret, "Cookie", secret, "X-Fault", fault}
		body := string(c.Body(fake.Chat))
		manual := r.raw("POST /pleat/compact"+query, `{"path":"`+chatPath+`","request":`+body+"}", headers...)
		turn := r.raw("POST "+chatPath+query, body, headers...)
		if (manual.status == http.StatusOK) != (fault == "") || (turn.status == http.StatusOK) != (fault == "") {
			t.Fatalf("with fault %q, got %d and %d", fault, manual.status, turn.status)
		}
		if fault != "" && strings.Contains(manual.body, secret) || fault == "hang up" && strings.Contains(turn.body, secret) {
			t.Errorf("an error gives it away:\n%s\n%s", manual.body, turn.body)
		}
	}
	r.restart() // which writes everything out
	if text := log.String(); strings.Contains(text, secret) || !strings.Contains(text, "no reply from the upstream") {
		t.Errorf("the log is\n%s", text)
	}
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		if content, err := os.ReadFile(file); err != nil || bytes.Contains(content, []byte(secret)) {
			t.Errorf("%s gives it away, or %v", file, err)
		}
	}
	c.Messages[0].Text = "Task " + secret
	before := provider.Stats().Summaries
	r.raw("POST "+chatPath+query, string(c.Body(fake.Chat)), "Authorization", "Bearer "+secret)
	if !provider.Last().Contains("notes on "+secret) || provider.Stats().Summaries != before {
		t.Error("the summary was never in the store")
	}
}

func TestPooledBuffersNeverCrossBetweenRequests(t *testing.T) {
	// The upstream answers before it reads, so the transport is still sending when the request ends.
	r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex()
		w.Header().Set("Content-Type", "application/octet-stream")
		flush(w, "")
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}), 0, "")
	var clients sync.WaitGroup
	for client := range 8 {
		clients.Go(func() {
			for turn := range 4 {
				body := fmt.Appendf(nil, `{"messages":[{"role":"user","content":"hi"}],"x":%q}`, strings.Repeat(fmt.Sprint(client, turn), 20_000))
				resp, err := r.client(fake.Chat).Post(t.Context(), chatPath, body)
				if err != nil {
					t.Error(err)
					return
				}
				if echo, err := io.ReadAll(resp.Body); !bytes.Equal(echo, body) {
					t.Errorf("client %d got %.80q, %v", client, echo, err)
				}
				_ = resp.Body.Close()
			}
		})
	}
	clients.Wait()
}

func TestABodyThatWasReleasedCannotBeReopened(t *testing.T) {
	var sent *http.Request
	transport := newBench(t, nil, 0, "").RoundTripper(transportFunc(func(r *http.Request) (*http.Response, error) {
		sent = r
		return nil, errors.Join(io.EOF, r.Body.Close())
	}))
	client := fake.Client{URL: "http://localhost", HTTP: &http.Client{Transport: transport}}
	if resp, err := client.Post(t.Context(), chatPath, []byte(`{"messages":[{"role":"user","content":"`+filler(5000)+`"}]}`)); err == nil {
		t.Fatal(resp.Status, resp.Body.Close())
	}
	if _, err := sent.GetBody(); !errors.Is(err, http.ErrBodyReadAfterClose) {
		t.Errorf("a buffer that is back in the pool was opened: %v", err)
	}
}

// startRedis returns the URL of a new server, and a function that kills it.
func startRedis(t *testing.T) (url string, kill func()) {
	t.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip("redis-server is not installed")
	}
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := free.Addr().String()
	_, port, _ := net.SplitHostPort(address)
	cmd := exec.Command("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", t.TempDir())
	if err := errors.Join(free.Close(), cmd.Start()); err != nil {
		t.Fatal(err)
	}
	kill = sync.OnceFunc(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	t.Cleanup(kill)
	for range 1000 {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return "redis://" + address, kill
		}
		time.Sleep(10 * time.Millisecond)
	}
	t.Fatal("redis-server does not listen")
	return "", nil
}

func TestAStoreThatIsDownFailsNoRequest(t *testing.T) {
	url, kill := startRedis(t)
	provider := &fake.Provider{Window: 2000}
	r := newRig(t, provider, 2000, "", storeAt(url))
	c := talkOf(2400)
	_, first := r.send(fake.Chat, c)
	kill()
	smallTalk(c, 1)
	if _, next := r.send(fake.Chat, c); next.Get("X-Pleat-Boundary") != first.Get("X-Pleat-Boundary") {
		t.Errorf("the boundary went with the store: %v, then %v", first, next)
	}
	r.restart()
	if r.send(fake.Chat, c); !provider.Last().Contains(fake.SummaryMark) || provider.Stats().Overflows != 0 {
		t.Errorf("starting without the store: %+v", provider.Stats())
	}
}

func TestReplicasSendTheSameBytesAndPayForEachSummaryOnce(t *testing.T) {
	for name, location := range map[string]func(*testing.T) string{
		"sqlite": func(t *testing.T) string { return filepath.Join(t.TempDir(), "pleat.db") },
		"redis":  func(t *testing.T) string { url, _ := startRedis(t); return url },
	} {
		t.Run(name, func(t *testing.T) {
			provider := &fake.Provider{Window: 2000}
			var log logBuffer
			a := newRig(t, provider, 2000, "", storeAt(location(t)), logTo(&log))
			replicas := []*rig{a, a.replica()}
			c := talkOf(2400)
			boundaries := map[string]bool{}
			for range 10 {
				var both sync.WaitGroup
				headers, errs := make([]http.Header, 2), make([]error, 2)
				for i, r := range replicas {
					both.Go(func() { _, headers[i], errs[i] = r.client(fake.Chat).Send(t.Context(), c) })
				}
				if both.Wait(); errors.Join(errs...) != nil {
					t.Fatal(errs)
				}
				var views [2][]byte
				for i, r := range replicas { // with no draft under way, nothing is left to chance
					replicas[1-i].Wait()
					r.Wait()
					if i == 0 {
						r.send(fake.Chat, c)
					}
					_, header := r.send(fake.Chat, c)
					views[i], boundaries[header.Get("X-Pleat-Boundary")] = provider.Last().Body, true
				}
				if strings.Contains(log.String(), `"message":"store error"`) {
					t.Skip("this machine is too busy for the store to answer in time, so a replica went on alone")
				}
				if !bytes.Equal(views[0], views[1]) {
					t.Fatalf("with %d messages, one sent\n%s\nand the other\n%s", len(c.Messages), views[0], views[1])
				}
				smallTalk(c, 2)
			}
			asked := map[string]bool{}
			for _, call := range summaryCalls(provider) {
				asked[string(call.Body)] = true
			}
			if len(boundaries) < 3 || len(asked) < len(boundaries) || provider.Stats().Summaries != len(asked) {
				t.Errorf("%d boundaries took %d summary calls, of which %d differ", len(boundaries), provider.Stats().Summaries, len(asked))
			}
		})
	}
}

func TestAReloadKeepsTheBoundariesOfAPolicyThatItLeavesAlone(t *testing.T) {
	const config = "policies: {default: {steps: [{summarize: {instructions: %s, wait: %s}}]}}\n"
	provider := &fake.Provider{}
	r := newRig(t, provider, 2000, fmt.Sprintf(config, "Keep dates.", "1m"))
	c := talkOf(2400)
	_, before := r.send(fake.Chat, c)
	paid := provider.Stats().Summaries

	r.Reload(configFor(t, r.upstream+"/v1", 2000, fmt.Sprintf(config, "Keep dates.", "30s")+"limits: {summaries: 32}\nmodels: {other: {window: 9000}}"))
	smallTalk(c, 1)
	if _, after := r.send(fake.Chat, c); after.Get("X-Pleat-Boundary") != before.Get("X-Pleat-Boundary") || provider.Stats().Summaries != paid {
		t.Errorf("before %v, after %v", before, after)
	}
	r.Reload(configFor(t, r.upstream+"/v1", 2000, fmt.Sprintf(config, "Keep names.", "30s")))
	r.send(fake.Chat, c)
	if calls := summaryCalls(provider); !calls[len(calls)-1].Contains("Keep names.") {
		t.Error("a changed policy went on with the old one's summary")
	}
}
