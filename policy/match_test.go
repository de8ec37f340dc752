package policy_test

import (
	"net/http"
	"testing"

	"github.com/pleat/pleat/policy"
)

const routed = `
routes:
  - {name: team, match: {path_prefix: /support/, headers: {x-team: help}}}
  - {name: mini, match: {path_prefix: /support, model: "*-mini"}}
  - {name: support, match: {path_prefix: /support}}
  - {name: desk, match: {path_prefix: /büro}}
  - {name: llama, match: {model: "meta*llama*b"}}
  - {name: exact, match: {model: "gpt-4.1"}}
models:
  "ab*ba": {window: 1}
  "org/*": {window: 2}
  "org/big": {window: 3, max_output: 1}
  "*/big": {window: 4}
  "[1m]?": {window: 5}
`

func TestFirstMatchingRouteWins(t *testing.T) {
	c := parse(t, routed, policy.Options{})
	for _, tt := range []struct{ path, model, team, want string }{
		{"/support/v1/messages", "a-mini", "help", "team /v1/messages"},
		{"/support/v1/messages", "a-mini", "Help", "mini /v1/messages"},
		{"/support", "big", "", "support /"},
		{"/b%C3%BCro/a%2Fb", "big", "", "desk /a%2Fb"},
		{"/supporter/v1", "big", "help", "none "},
		{"/v1/responses", "meta/x/llama-8b", "", "llama /v1/responses"},
		{"/v1/responses", "gpt-4.1", "", "exact /v1/responses"},
		{"/v1/responses", "gpt-4.1-nano", "", "none "},
		// Without a model, a route that asks for none comes first.
		{"/support/v1/models", "", "", "support /v1/models"},
		{"/v1/models", "", "", "llama /v1/models"},
	} {
		route, rest := c.Match(tt.path, tt.model, http.Header{"X-Team": {tt.team}})
		name := "none"
		if route != nil {
			name = route.Name
		}
		equal(t, tt.path+" "+tt.model, name+" "+rest, tt.want)
	}
}

func TestExactModelNameWinsThenTheFirstPattern(t *testing.T) {
	c := parse(t, routed, policy.Options{})
	for name, window := range map[string]int{"abba": 1, "aba": 0, "org/a/big": 2, "org/big": 3, "x/big": 4, "[1m]?": 5, "1x": 0, "": 0} {
		m, ok := c.Model(name)
		if m.Window != window || ok != (window > 0) {
			t.Errorf("Model(%q) = %+v, %t; want window %d", name, m, ok, window)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	c := parse(b, routed, policy.Options{})
	h := http.Header{"X-Team": {"sales"}}
	b.ReportAllocs()
	for b.Loop() {
		c.Match("/v1/chat/completions", "gpt-4.1", h)
		c.Model("gpt-4.1")
	}
}
