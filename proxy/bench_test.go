package proxy_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/proxy"
)

// sink is an upstream that costs next to nothing, so that the proxies' own work shows.
func sink(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	w.Header().Set("Content-Type", "application/json")
	const text = `"the notes"`
	_, _ = io.WriteString(w, `{"choices":[{"message":{"content":`+text+`}}],"content":[{"type":"text","text":`+text+`}],`+
		`"output":[{"content":[{"type":"output_text","text":`+text+`}]}]}`)
}

// bareProxy is the least that a proxy which reads the body must do.
func bareProxy(b *testing.B, upstream string) string {
	target, _ := url.Parse(upstream)
	forward := httputil.NewSingleHostReverseProxy(target)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body := make([]byte, r.ContentLength)
		_, _ = io.ReadFull(r.Body, body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		forward.ServeHTTP(w, r)
	}))
	b.Cleanup(server.Close)
	return server.URL
}

// A load makes the conversation of each round.
type load struct {
	name  string
	limit int
	start func() *fake.Conversation
	next  func(c *fake.Conversation, round int)
}

func agent(tokens int) func() *fake.Conversation {
	return func() *fake.Conversation { return fake.AgentHistory(1, tokens) }
}

func repeated(rounds int, m fake.Message) func() *fake.Conversation {
	return func() *fake.Conversation {
		c := opening("Start.")
		for n := range rounds {
			user := m
			user.Text = fmt.Sprint(m.Text, n)
			c.Add(fake.Assistant(fmt.Sprint("ok ", n)), user)
		}
		return c
	}
}

func goOn(c *fake.Conversation, round int) {
	c.Add(fake.Assistant(fmt.Sprint("Step ", round, " is done.")), fake.User("Go on."))
}

func renew(c *fake.Conversation, round int) {
	for i := range c.Messages {
		text, _, _ := strings.Cut(c.Messages[i].Text, " §")
		c.Messages[i].Text = fmt.Sprint(text, " §", round)
	}
}

func ask(c *fake.Conversation, round int) {
	c.Messages[len(c.Messages)-1].Text = fmt.Sprintf("Remind me what we said about %.60s", c.Messages[round%1000].Text)
}

var loads = []load{
	{"small", 1_000_000, agent(400), renew},
	{"warm_500k", 1_000_000, agent(125_000), goOn},
	{"cold_500k", 1_000_000, agent(125_000), renew},
	{"compacted_2m", 100_000, agent(500_000), goOn},
	{"compacted_20m", 100_000, agent(5_000_000), goOn},
	{"cold_fold_2m", 100_000, agent(500_000), renew},
	{"cold_fold_20m", 100_000, agent(5_000_000), renew},
	{"recall_1m_tokens", 100_000, func() *fake.Conversation { return fake.ChatHistory(1, 1_000_000) }, ask},
	{"warm_20k_messages", 1_000_000, repeated(10_000, fake.User("next ")), goOn},
	{"cold_20k_messages", 1_000_000, repeated(10_000, fake.User("next ")), renew},
	{"cold_cjk_500k", 1_000_000, repeated(200, fake.User(strings.Repeat("请把昨天讨论的部署方案再检查一遍，然后告诉我结果。東京の天気はどうですか。", 22))), renew},
	{"cold_images_5m", 1_000_000, repeated(10, fake.Message{Role: fake.RoleUser, Images: []string{strings.TrimRight(fake.PNG(800, 600), "=") + strings.Repeat("QUJD", 128<<10)}}), renew},
}

// BenchmarkTurn sends each turn through Pleat and through a bare reverse proxy,
// and reports both medians. PLEAT_BENCH_STORE names another store than SQLite.
func BenchmarkTurn(b *testing.B) {
	for _, d := range fake.Dialects {
		for _, l := range loads {
			b.Run(string(d)+"/"+l.name, func(b *testing.B) {
				r := benchRig(b, http.HandlerFunc(sink), l.limit)
				l.compare(b, d, r.client(d), bareProxy(b, r.upstream))
			})
		}
	}
}

// BenchmarkRoundTripper compares Pleat in the client's own process with a bare proxy.
func BenchmarkRoundTripper(b *testing.B) {
	for _, l := range loads[:4] {
		b.Run(l.name, func(b *testing.B) {
			r := benchRig(b, http.HandlerFunc(sink), l.limit)
			client := fake.Client{URL: r.upstream, Dialect: fake.Chat, HTTP: &http.Client{Transport: r.RoundTripper(nil)}}
			l.compare(b, fake.Chat, client, bareProxy(b, r.upstream))
		})
	}
}

func benchRig(b *testing.B, upstream http.Handler, limit int) *rig {
	return newRig(b, upstream, limit, "", func(o *proxy.Options) {
		if o.Store = os.Getenv("PLEAT_BENCH_STORE"); o.Store == "" {
			o.Store = filepath.Join(b.TempDir(), "pleat.db")
		}
	})
}

func (l load) compare(b *testing.B, d fake.Dialect, pleat fake.Client, bareURL string) {
	c, round := l.start(), 0
	c.Model = "gpt-4.1"
	clients := [2]fake.Client{pleat, {URL: bareURL, Dialect: d}}
	turn := func() (took [2]time.Duration) {
		round++
		l.next(c, round)
		body := c.Body(d)
		for j := range clients {
			i := (j + round) % 2
			_, took[i] = timePost(b, clients[i], body)
		}
		return took
	}
	turn()
	turn()
	var took [2][]time.Duration
	for b.Loop() {
		t := turn()
		took[0], took[1] = append(took[0], t[0]), append(took[1], t[1])
	}
	reportMedians(b, took, "")
}

// timePost returns the time to the first byte of the reply's body, and to its end.
func timePost(b *testing.B, client fake.Client, body []byte) (first, whole time.Duration) {
	began := time.Now()
	resp, err := client.Post(b.Context(), client.Dialect.Path(), body)
	if err != nil || resp.StatusCode != http.StatusOK {
		b.Fatal(resp, err)
	}
	_, _ = resp.Body.Read(make([]byte, 1))
	first = time.Since(began)
	_, _ = io.Copy(io.Discard, resp.Body)
	_ = resp.Body.Close()
	return first, time.Since(began)
}

func reportMedians(b *testing.B, took [2][]time.Duration, label string) {
	median := func(d []time.Duration) float64 { return slices.Sorted(slices.Values(d))[len(d)/2].Seconds() * 1000 }
	b.ReportMetric(0, "ns/op") // most of it is the making of the requests
	b.ReportMetric(median(took[0]), label+"pleat-ms")
	b.ReportMetric(median(took[1]), label+"bare-ms")
	b.ReportMetric(median(took[0])/median(took[1]), label+"ratio")
}

// BenchmarkStream times the first token, and the whole of a stream of 1,000 events.
func BenchmarkStream(b *testing.B) {
	r := benchRig(b, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header().Set("Content-Type", "text/event-stream")
		for n := range 1000 {
			_, _ = io.WriteString(w, `data: {"id":"chatcmpl-1","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":"word"}}],"usage":null}`+"\n\n")
			if _ = http.NewResponseController(w).Flush(); n == 0 {
				time.Sleep(time.Millisecond) // so that the first token does not compete with the rest for a core
			}
		}
	}), 0)
	clients := [2]fake.Client{r.client(fake.Chat), {URL: bareProxy(b, r.upstream), Dialect: fake.Chat}}
	body := fake.AgentHistory(1, 400).Body(fake.Chat)
	var firsts, wholes [2][]time.Duration
	for b.Loop() {
		for i, client := range clients {
			first, whole := timePost(b, client, body)
			firsts[i], wholes[i] = append(firsts[i], first), append(wholes[i], whole)
		}
	}
	reportMedians(b, firsts, "first-")
	reportMedians(b, wholes, "whole-")
}
