package policy_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"golang.org/x/text/encoding/unicode"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/policy"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const examplePath = "../config.example.yaml"

func env(vars map[string]string) func(string) (string, bool) {
	return func(name string) (string, bool) { v, ok := vars[name]; return v, ok }
}

func parse(tb testing.TB, yaml string, o policy.Options) *policy.Config {
	tb.Helper()
	c, err := policy.Parse("c.yaml", []byte(yaml), o)
	if err != nil {
		tb.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func stepNames(p *policy.Policy) (names []string) {
	for _, s := range p.Steps {
		names = append(names, s.Name())
	}
	return names
}

type lastOnly struct{}

func (lastOnly) Compact(_ context.Context, in compaction.Input) ([]json.RawMessage, error) {
	return in.Messages[len(in.Messages)-1:], nil
}

func TestNoFileMeansOneRouteUnderTheDefaultPolicy(t *testing.T) {
	c, err := policy.Load("", policy.Options{})
	if err != nil {
		t.Fatal(err)
	}
	route, rest := c.Match("/v1/messages", "any", nil)
	equal(t, "route", route.Name+" "+rest, "default /v1/messages")
	equal(t, "policy", route.Policy.Policy, compaction.DefaultPolicy())
	for _, empty := range []string{"", "# nothing\n", "---\n", "routes:\npolicies:\nlimits:\n", "routes: []"} {
		equal(t, empty, parse(t, empty, policy.Options{}), c)
	}
}

func TestExampleLoadsAndStatesTheRealDefaults(t *testing.T) {
	c, err := policy.Load(examplePath, policy.Options{Env: env(nil)})
	if err != nil {
		t.Fatal(err)
	}
	if err := c.CheckUpstreams(); err != nil {
		t.Error(err)
	}
	defaults := parse(t, "", policy.Options{})
	equal(t, "limits", c.Limits, defaults.Limits)
	equal(t, "default policy", c.Policies["default"], defaults.Policies["default"])
	route, _ := c.Match("/support/v1/responses", "gpt-5", nil)
	equal(t, "steps", stepNames(route.Policy), []string{"prune_tool_results", "summarize", "sliding"})
}

func TestEverySettingReachesItsField(t *testing.T) {
	c := parse(t, `
policies:
  default:
    limit: 60_000
    trigger: 50000
    target: 0.3
    auto: false
    shadow: true
    recall: False
    tenant_header: x-tenant
    steps:
      - prune_tool_results: {keep_recent: 0, max_size: 99, exclude: [a, 7]}
      - summarize:
          model: 4.10
          instructions: |
            Keep: ids.
          prompt: Be brief.
          include_files: true
          max_tokens: 500
          wait: 90s
          upstream: http://127.0.0.1:1/v1/
          api_key: "007"
      - sliding: {keep: 3}
      - sliding
      - sliding:
limits: {body_bytes: 1000, buffer_bytes: 1.5GiB, tenant_buffer_bytes: 2 MB, summaries: 8, idle_timeout: 1h}
`, policy.Options{})
	prune, summarize, sliding := compaction.NewPrune(), compaction.NewSummarize(), compaction.NewSliding()
	prune.KeepRecent, prune.MaxSize, prune.Exclude = 0, 99, []string{"a", "7"}
	summarize.Model, summarize.Instructions, summarize.Prompt = "4.10", "Keep: ids.\n", "Be brief."
	summarize.IncludeFiles, summarize.MaxTokens, summarize.Wait = true, 500, 90*time.Second
	summarize.Upstream, summarize.APIKey = "http://127.0.0.1:1/v1", "007"
	sliding.Keep = 3
	equal(t, "policy", *c.Routes[0].Policy, policy.Policy{Name: "default", TenantHeader: "X-Tenant", Policy: compaction.Policy{
		Limit: 60000, Trigger: 50000, Target: 0.3, Shadow: true,
		Steps: []compaction.Step{prune, summarize, sliding, compaction.NewSliding(), compaction.NewSliding()},
	}})
	equal(t, "limits", c.Limits, policy.Limits{
		BodyBytes: 1000, BufferBytes: 3 << 29, TenantBufferBytes: 2e6, Summaries: 8, TenantSummaries: 8,
		BodyTimeout: time.Minute, ConnectTimeout: 10 * time.Second, ReplyTimeout: 15 * time.Minute, IdleTimeout: time.Hour,
	})
}

func TestDefaultTargetStaysUnderTheTrigger(t *testing.T) {
	for trigger, want := range map[string]compaction.Threshold{"1": 0.4, "0.375": 0.2, "30000": 16000, "always": 0.4} {
		p := parse(t, "policies: {p: {trigger: "+trigger+"}}", policy.Options{}).Policies["p"]
		equal(t, "target under "+trigger, p.Target, want)
		equal(t, "always", p.Always, trigger == "always")
	}
}

func TestEmptyStepsDifferFromNoSteps(t *testing.T) {
	c := parse(t, "policies:\n  none: {steps: []}\n  unset:\n    steps:\n", policy.Options{})
	equal(t, "none", len(c.Policies["none"].Steps), 0)
	equal(t, "unset", c.Policies["unset"].Steps, compaction.DefaultPolicy().Steps)
}

func TestOptionsSetEveryLimitAndFillInUpstreams(t *testing.T) {
	const yaml = `
routes:
  - {match: {path_prefix: /a}, upstream: "http://127.0.0.1:1/v1", policy: p}
  - {name: rest}
policies: {p: {limit: 9000}}
`
	c := parse(t, yaml, policy.Options{Upstream: "http://127.0.0.1:2/?api-version=1", Limit: 500})
	equal(t, "own upstream", c.Routes[0].Upstream.String(), "http://127.0.0.1:1/v1")
	equal(t, "filled upstream", c.Routes[1].Upstream.String(), "http://127.0.0.1:2?api-version=1")
	equal(t, "limits", []int{c.Routes[0].Policy.Limit, c.Routes[1].Policy.Limit}, []int{500, 500})

	err := parse(t, yaml, policy.Options{}).CheckUpstreams()
	if err == nil || !strings.Contains(err.Error(), `route "rest" has no upstream`) || !strings.Contains(err.Error(), "--upstream https://") {
		t.Errorf("CheckUpstreams = %v", err)
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, o := range map[string]policy.Options{
		"--upstream must be a URL":      {Upstream: "localhost:11434"},
		"--upstream must be a base URL": {Upstream: "http://127.0.0.1/v1/chat/completions"},
		"--limit must be":               {Limit: -1},
		"name of a built-in step":       {Compactors: map[string]compaction.Compactor{"sliding": lastOnly{}}},
		`"mine" is nil`:                 {Compactors: map[string]compaction.Compactor{"mine": nil}},
	} {
		if _, err := policy.Load("", o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error = %v, want %q", err, want)
		}
	}
}

func TestCompactorsAreStepsByName(t *testing.T) {
	o := policy.Options{Compactors: map[string]compaction.Compactor{"last_only": lastOnly{}}}
	c := parse(t, `policies: {p: {steps: [last_only, {webhook: {url: "http://127.0.0.1:1"}}]}}`, o)
	equal(t, "steps", stepNames(c.Policies["p"]), []string{"last_only", "webhook"})
}

func TestRotatingASecretKeepsAStepsIdentity(t *testing.T) {
	identity := func(url, token string) string {
		c := parse(t, `policies: {p: {steps: [{webhook: {url: "`+url+`", headers: {X-Key: `+token+`}}}]}}`, policy.Options{})
		data, err := json.Marshal(c.Policies["p"].Steps)
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	first := identity("http://u:1@127.0.0.1/a?key=1", "one")
	equal(t, "identity", identity("http://u:2@127.0.0.1/a?key=2", "two"), first)
	if identity("http://127.0.0.1/b", "one") == first {
		t.Error("another webhook has the same identity")
	}
}

func TestHooksCallTheirOwnEndpointsInOrder(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_ = json.NewEncoder(w).Encode(compaction.Advice{Instructions: r.URL.Path + r.Header.Get("X-Key")})
	}))
	defer server.Close()
	c := parse(t, `
policies:
  p:
    hooks:
      pre_compact:
        - {url: "${URL}/a", headers: {x-key: "${KEY}"}}
        - url: ${URL}/b
`, policy.Options{Env: env(map[string]string{"URL": server.URL, "KEY": "k\n"})})
	var got []string
	for _, h := range c.Policies["p"].Hooks {
		advice, err := h.PreCompact(t.Context(), compaction.Proposal{})
		if err != nil {
			t.Fatal(err)
		}
		got = append(got, advice.Instructions)
	}
	equal(t, "advice", got, []string{"/ak", "/b"})
}

func TestVariablesAreValuesAndNeverYAML(t *testing.T) {
	const tricky = "x\"\nlimit: 1\n# ${N} }"
	c := parse(t, `
policies:
  p:
    limit: ${N}000
    auto: ${OFF}
    steps:
      - summarize:
          instructions: ${TRICKY}
          prompt: costs $5, keeps $${N} and $N
`, policy.Options{Env: env(map[string]string{"N": "8", "OFF": "false", "TRICKY": tricky})})
	p := c.Policies["p"]
	s := p.Steps[0].(*compaction.Summarize)
	equal(t, "limit", p.Limit, 8000)
	equal(t, "auto", p.Auto, false)
	equal(t, "instructions", s.Instructions, tricky)
	equal(t, "prompt", s.Prompt, "costs $5, keeps ${N} and $N")
}

func TestAliasesAndMergeKeysShareSettings(t *testing.T) {
	c := parse(t, `
policies:
  a: &base
    limit: 1000
    steps: &steps [sliding]
  b:
    limit: 2000
    <<: *base
  c: {steps: *steps}
`, policy.Options{})
	equal(t, "own key", c.Policies["b"].Limit, 2000)
	equal(t, "merged key", stepNames(c.Policies["b"]), []string{"sliding"})
	equal(t, "alias", stepNames(c.Policies["c"]), []string{"sliding"})
}

func TestFilesSavedOnWindowsReadTheSame(t *testing.T) {
	data, err := os.ReadFile(examplePath)
	if err != nil {
		t.Fatal(err)
	}
	clean := strings.Replace(string(data), "Keep order numbers.", "|\n            Größe\n            注文", 1)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	want := parse(t, clean, policy.Options{})
	for name, text := range map[string]string{"BOM": "\ufeff" + clean, "CRLF": crlf, "UTF-16": utf16} {
		equal(t, name, parse(t, text, policy.Options{}), want)
	}
}

func TestUnreadableFilesAreNamed(t *testing.T) {
	dir := t.TempDir()
	huge := filepath.Join(dir, "huge.yaml")
	if err := os.WriteFile(huge, []byte(strings.Repeat("#\n", 1<<20)), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{filepath.Join(dir, "missing.yaml"), dir, huge} {
		if _, err := policy.Load(path, policy.Options{}); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("Load(%s) = %v", path, err)
		}
	}
}

func TestConfigsInTheDocsLoad(t *testing.T) {
	o := policy.Options{Env: func(string) (string, bool) { return "set", true }}
	for _, page := range []string{"../docs/configuration.md", "../docs/extending.md"} {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		blocks := strings.Split(string(text), "```yaml")[1:]
		if len(blocks) == 0 {
			t.Errorf("%s shows no config", page)
		}
		for _, block := range blocks {
			yaml, _, _ := strings.Cut(block, "```")
			if _, err := policy.Parse(page, []byte(yaml), o); err != nil {
				t.Errorf("%v in:%s", err, yaml)
			}
		}
	}
}
