package proxy_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

const (
	callersKey    = "sk-the-callers-key"
	scenarioLimit = 4000
)

// shortChat is under the trigger of scenarioLimit, and longChat over the limit.
func shortChat() *fake.Conversation { return fake.ChatHistory(1, scenarioLimit/2) }
func longChat() *fake.Conversation  { return fake.ChatHistory(1, scenarioLimit*2) }

// A scenario is one caller's view of a rig in front of a fake provider. Set its fields, then start it.
type scenario struct {
	*testing.T
	dialect    fake.Dialect
	provider   *fake.Provider
	compactors map[string]compaction.Compactor
	hooks      compaction.Hooks
	direct     bool // use no sockets

	rig    *rig
	client fake.Client
	log    logBuffer
}

func inEachScenario(t *testing.T, test func(*scenario)) {
	t.Helper()
	inEachDialect(t, func(t *testing.T, d fake.Dialect) { test(&scenario{T: t, dialect: d, provider: &fake.Provider{}}) })
}

// inEachScenariosBubble runs test on a fake clock.
func inEachScenariosBubble(t *testing.T, test func(*scenario)) {
	t.Helper()
	inEachDialectsBubble(t, func(t *testing.T, d fake.Dialect) {
		test(&scenario{T: t, dialect: d, provider: &fake.Provider{}, direct: true})
	})
}

// start starts the rig. Its default policy has the given settings, in flow style.
func (s *scenario) start(settings string, args ...any) {
	s.Helper()
	options := proxy.Options{Hooks: s.hooks, Log: zerolog.New(&s.log)}
	upstream := "http://127.0.0.1:1"
	if s.direct {
		options.Transport = directTransport{s.provider}
	} else {
		upstream = serve(s, s.provider)
	}
	config := "policies: {default: {" + fmt.Sprintf(settings, args...) + "}}"
	options.Config = parseConfig(s, config, policy.Options{Upstream: upstream, Limit: scenarioLimit, Compactors: s.compactors})
	s.rig = startRig(s.T, upstream, options)
	s.client = s.rig.client(s.dialect)
	s.client.Key = callersKey
}

// send makes a request that must succeed, with headers as name and value in
// turn. It returns what the provider got, and the reply's headers.
func (s *scenario) send(conv *fake.Conversation, headers ...string) (*fake.Call, http.Header) {
	s.Helper()
	client := s.client
	client.Header = headerOf(headers)
	_, header, err := client.Send(s.Context(), conv)
	if err != nil {
		s.Fatal(err)
	}
	s.rig.Wait()
	return s.provider.Last(), header
}

// sendUnchanged makes a request that must arrive byte for byte.
func (s *scenario) sendUnchanged(conv *fake.Conversation, headers ...string) http.Header {
	s.Helper()
	call, header := s.send(conv, headers...)
	if !bytes.Equal(call.Body, conv.Body(s.dialect)) {
		s.Errorf("the request was changed; reply headers: %v", header)
	}
	return header
}

// sendFolded makes a request that must arrive within the limit and with the given text.
func (s *scenario) sendFolded(conv *fake.Conversation, text string, headers ...string) http.Header {
	s.Helper()
	call, header := s.send(conv, headers...)
	if !call.Contains(text) || call.Tokens > scenarioLimit || len(call.Messages) >= len(conv.Messages) {
		s.Errorf("%d of %d messages arrived, in %d tokens; has %q: %t\n%s", len(call.Messages), len(conv.Messages), call.Tokens, text, call.Contains(text), &s.log)
	}
	return header
}

type manualResult struct {
	compaction.Event
	Request json.RawMessage `json:"request"`
}

// tryCompact calls POST /pleat/compact. A refusal is a *fake.StatusError.
func (s *scenario) tryCompact(conv *fake.Conversation, instructions, model string) (result manualResult, err error) {
	body, err := json.Marshal(struct {
		Path         string          `json:"path"`
		Request      json.RawMessage `json:"request"`
		Instructions string          `json:"instructions,omitempty"`
		Model        string          `json:"model,omitempty"`
	}{s.dialect.Path(), conv.Body(s.dialect), instructions, model})
	if err != nil {
		return result, err
	}
	resp, err := s.client.Post(s.Context(), "/pleat/compact", body)
	if err != nil {
		return result, err
	}
	defer func() { _ = resp.Body.Close() }()
	if body, err = io.ReadAll(resp.Body); err != nil {
		return result, err
	}
	if resp.StatusCode != http.StatusOK {
		return result, &fake.StatusError{Status: resp.StatusCode, Body: string(body)}
	}
	return result, json.Unmarshal(body, &result)
}

func (s *scenario) compact(conv *fake.Conversation, instructions, model string) manualResult {
	s.Helper()
	result, err := s.tryCompact(conv, instructions, model)
	if err != nil {
		s.Fatal(err)
	}
	s.rig.Wait()
	return result
}

func (s *scenario) lastSummary() *fake.Call {
	s.Helper()
	calls := summaryCalls(s.provider)
	if len(calls) == 0 {
		s.Fatalf("no summary was asked for\n%s", &s.log)
	}
	return calls[len(calls)-1]
}

func (s *scenario) wantSummaries(n int) {
	s.Helper()
	if got := s.provider.Stats().Summaries; got != n {
		s.Errorf("%d summary calls, want %d", got, n)
	}
}

func (s *scenario) wantInOrder(call *fake.Call, texts ...string) {
	s.Helper()
	rest := string(call.Body)
	for _, text := range texts {
		var found bool
		if _, rest, found = strings.Cut(rest, text); !found {
			s.Fatalf("%q is missing from %q, or out of order", text, texts)
		}
	}
}

// A serviceCall is one request to a hook or a webhook.
type serviceCall struct {
	header http.Header
	body   []byte
}

// service starts a server that records its calls and gives each the same answer.
func (s *scenario) service(status int, answer string) (url string, calls *collector[serviceCall]) {
	calls = &collector[serviceCall]{}
	return serve(s, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		s.wantNoCredential(req.Header, body)
		calls.add(serviceCall{req.Header, body})
		w.WriteHeader(status)
		_, _ = io.WriteString(w, answer)
	})), calls
}

func (s *scenario) wantNoCredential(header http.Header, body []byte) {
	if strings.Contains(fmt.Sprint(header)+string(body), callersKey) {
		s.Errorf("the caller's credential got out: %v", header)
	}
}

// onlyCall decodes the one call that a service must have had.
func onlyCall[T any](s *scenario, list *collector[serviceCall]) (v T, header http.Header) {
	s.Helper()
	calls := list.all()
	if len(calls) != 1 {
		s.Fatalf("%d calls with a %T, want 1", len(calls), v)
	}
	if err := json.Unmarshal(calls[0].body, &v); err != nil {
		s.Fatal(err)
	}
	return v, calls[0].header
}
