package policy_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/policy"
)

var mistakeOptions = policy.Options{
	Env:        env(map[string]string{"KEY": "hunter2", "EMPTY": ""}),
	Compactors: map[string]compaction.Compactor{"last_only": lastOnly{}},
}

func mistakes(t *testing.T, yaml string) []string {
	t.Helper()
	_, err := policy.Parse("c.yaml", []byte(yaml), mistakeOptions)
	if err == nil {
		t.Fatalf("accepted:\n%s", yaml)
	}
	return strings.Split(err.Error(), "\n")
}

func inPolicy(settings string) string { return "policies: {p: {" + settings + "}}" }
func asStep(step string) string       { return inPolicy("steps: [{" + step + "}]") }

func TestAllMistakesAreReportedInOrder(t *testing.T) {
	const yaml = `# A comment.
routes:
  - name: a
    policy: thrifdy
    upstream: api.example.com

policies:
  thrifty:
    limit: lots
    steps:
      - summarise
      - prune_tool_results:
          keep_resent: 5
`
	want := []string{
		`c.yaml:4: unknown policy "thrifdy" (did you mean "thrifty"?)`,
		`c.yaml:5: "upstream" must be a URL that starts with http:// or https:// and names a host`,
		`c.yaml:9: "limit" must be a whole number from 1 to 2147483647, in plain digits`,
		`c.yaml:11: unknown step "summarise" (did you mean "summarize"?)`,
		`c.yaml:13: unknown key "keep_resent" (did you mean "keep_recent"?)`,
	}
	equal(t, "LF", mistakes(t, yaml), want)
	equal(t, "CRLF", mistakes(t, strings.ReplaceAll(yaml, "\n", "\r\n")), want)
}

func TestEachMistakeGetsOneMessage(t *testing.T) {
	for _, tt := range []struct{ yaml, want string }{
		{"listen: :80", `unknown key "listen" (expected one of: limits, models, policies, routes)`},
		{"- a", "the file must be a mapping"},
		{"routes: {name: a}", `"routes" must be a list`},
		{"routes: [a]", `each item of "routes" must be a mapping`},
		{"routes:\n  -\n", "route is empty"},
		{"routes:\n- {name: a, match: {model: x}}\n- {name: a}", "3: duplicate route name (rename this route or the one on line 2)"},
		{"routes:\n- {name: a}\n- {name: b}", "3: this route is never reached"},
		{"routes:\n- {mach: {model: x}}\n- {name: b}", `did you mean "match"`},
		{"routes: [{match: {path_prefix: support}}]", "starts with a slash"},
		{`routes: [{match: {path_prefix: "/a/*"}}]`, "plain path"},
		{`routes: [{match: {model: ""}}]`, "must not be empty"},
		{`routes: [{match: {headers: {X-A: "${EMPTY}"}}}]`, "not empty"},
		{"routes: [{match: {headers: {X-A: a, x-a: b}}}]", "duplicate header"},
		{"routes: [{match: {headers: {host: a}}}]", "cannot be the Host header"},
		{`routes: [{upstream: "http://h:99999"}]`, "port"},
		{`routes: [{upstream: "http://h/#a"}]`, "fragment"},
		{`routes: [{upstream: "http://h/v1/messages/"}]`, "base URL"},
		{"limits: {}\nlimits: {}", `2: duplicate key "limits" (keep this one or the one on line 1)`},
		{"limits: {}\n---\nmodels: {}", "3: a second YAML document"},
		{"limits:\n\tsummaries: 1", "spaces, not tabs"},
		{"limits: {summaries: ${N}}", `write "${NAME}" in quotes`},
		{"routes:\n  - name:\u00a0a\n    policy: p", "no-break space"},
		{"limits: *nothing", "no anchor"},
		{"limits: &self {summaries: *self}", "no anchor"},
		{"limits: !include other.yaml", "tags"},
		{"limits: {}\n# caf\xe9", "2: the text is not UTF-8"},
		{"limits: {summaries: 0}", "from 1 to"},
		{"limits: {idle_timeout: 30}", "with a unit"},
		{`limits: {body_bytes: "1,5GiB"}`, "positive size"},
		{"limits: {body_bytes: 1GiB}", `"body_bytes" must not be over "tenant_buffer_bytes"`},
		{"limits: {summaries: 2, tenant_summaries: 3}", `must not be over "summaries"`},
		{"models: {m: {}}", `"m" needs "window"`},
		{"models: {m: 8192}", "must be a mapping"},
		{"models: {m: {window: 10, max_output: 11}}", `must not be over "window"`},
		{"policies:\n  p:\n    limit:\n", `3: "limit" has no value`},
		{"policies: {a: &a {limit: x}, b: *a}", "whole number"},
		{inPolicy("limit: [1]"), "a single value"},
		{inPolicy("limit: 60.000"), "whole number"},
		{inPolicy(`limit: "${UNSET}"`), "environment variable UNSET is not set"},
		{inPolicy(`limit: "${A:-1}"`), "malformed variable"},
		{inPolicy("auto: maybe"), "true or false"},
		{inPolicy("trigger: 75"), `share such as 0.75`},
		{inPolicy("trigger: 500.000"), `share such as 0.75`},
		{inPolicy("trigger: NaN, target: 0.9"), `"trigger" must be a share`},
		{inPolicy("target: 0"), "share such as 0.4"},
		{inPolicy("target: 0.75"), `"target" must be under "trigger"`},
		{inPolicy("trigger: 5000, target: 6000"), `"target" must be under "trigger"`},
		{inPolicy("limit: 10000, target: 8000"), `"target" must be under "trigger"`},
		{inPolicy("limit: 10000, trigger: 3000, target: 0.5"), `"target" must be under "trigger"`},
		{inPolicy("limit: 1000, trigger: 2000"), `"trigger" must not be over "limit"`},
		{inPolicy("tenant_header: X Tenant"), "header name"},
		{inPolicy("steps: [prune]"), `did you mean "prune_tool_results"`},
		{inPolicy("steps: [last_onyl]"), `did you mean "last_only"`},
		{inPolicy("steps: [webhook]"), `"webhook" needs "url"`},
		{inPolicy("hooks: {pre_compact: [{}]}"), `needs "url"`},
		{inPolicy("hooks: {precompact: []}"), `did you mean "pre_compact"`},
		{"policies:\n  p:\n    steps:\n    - sliding:\n      keep: 5", "indent a step's settings"},
		{asStep("last_only: {n: 1}"), "takes no settings"},
		{asStep("sliding: {keep: -1}"), "whole number"},
		{asStep("prune_tool_results: {exclude: a}"), "must be a list"},
		{asStep(`summarize: {api_key: "${EMPTY}"}`), "not empty"},
		{asStep("summarize: {upstream: nowhere}"), "must be a URL"},
	} {
		if got := mistakes(t, tt.yaml); len(got) != 1 || !strings.Contains(got[0], tt.want) {
			t.Errorf("%s\n got %q\nwant %q", tt.yaml, got, tt.want)
		}
	}
}

func TestMistakesNeverQuoteASecret(t *testing.T) {
	for _, yaml := range []string{
		`routes: [{upstream: "http://user:hunter2@h"}]`,
		`routes: [{upstream: "http://h/%zz?key=hunter2"}]`,
		`routes: [{policy: "${KEY}"}]`,
		inPolicy(`limit: "${KEY}"`),
		inPolicy(`steps: ["${KEY}"]`),
		asStep("summarize: {apikey: hunter2}"),
		asStep(`summarize: {"api_key:hunter2": x}`),
		asStep("summarize: {api_key hunter2}"),
		asStep(`summarize: {api_key: "hunter2}`),
		asStep("summarize: {api_key: *hunter2}"),
		asStep("summarize: {api_key: !hunter2 x}"),
		asStep(`summarize: {api_key: "${hunter2"}`),
		asStep(`webhook: {url: "ftp://h?hunter2", headers: {A: "hunter2\nB: c"}}`),
		asStep(`webhook: {url: "http://h", headers: {"Authorization: Bearer hunter2": x}}`),
		"api_key: |hunter2\n",
		"hunter2",
	} {
		if got := strings.Join(mistakes(t, yaml), "\n"); strings.Contains(got, "hunter2") {
			t.Errorf("%s\nleaks: %s", yaml, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("routes:\n- {name: a, match: {model: 'a*', headers: {A: b}}, policy: p}\npolicies:\n  p: &p\n    steps: [sliding]\n  q: {<<: [*p]}\n")
	f.Add("%YAML 1.2\n---\nlimits:\n  ? body_bytes\n  : !!str 1GiB\nmodels: {m: {window: \"${KEY}\"}}\n...\n")
	f.Add(asStep("webhook: {url: 'http://h', timeout: 1s}"))
	located := regexp.MustCompile(`^c\.yaml:\d+: \PC+$`)
	f.Fuzz(func(t *testing.T, yaml string) {
		c, err := policy.Parse("c.yaml", []byte(yaml), mistakeOptions)
		if err != nil {
			for line := range strings.SplitSeq(err.Error(), "\n") {
				if !located.MatchString(line) {
					t.Errorf("not a located, printable message: %q", line)
				}
			}
			return
		}
		for _, route := range c.Routes {
			for _, step := range route.Policy.Steps {
				if step == nil {
					t.Errorf("route %s has a nil step", route.Name)
				}
			}
		}
	})
}
