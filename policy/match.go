package policy

import (
	"cmp"
	"net/http"
	"slices"
	"strings"
)

// Match returns the first route that matches a request, and the path without
// that route's prefix. If none does, the route is nil. Both paths are escaped.
//
// A request that Pleat does not read has the model "". If no route matches it
// as it is, it takes the first whose other conditions hold.
func (c *Config) Match(path, model string, h http.Header) (route *Route, rest string) {
	for _, r := range c.Routes {
		tail, ok := r.match.apply(path, h)
		switch {
		case !ok:
		case r.match.model == nil || model != "" && r.match.model.matches(model):
			return r, tail
		case model == "" && route == nil:
			route, rest = r, tail
		}
	}
	return route, rest
}

// Model returns the entry under "models" with exactly this name, or else the
// first whose pattern matches it.
func (c *Config) Model(name string) (Model, bool) {
	for _, rule := range c.models {
		if rule.pattern.matches(name) {
			return rule.model, true
		}
	}
	return Model{}, false
}

type modelRule struct {
	pattern glob
	model   Model
}

// conditions are what a route asks of a request. The zero value asks nothing.
type conditions struct {
	prefix  string // has no trailing slash
	model   glob
	headers []headerCondition
}

type headerCondition struct{ name, value string }

func (c *conditions) empty() bool {
	return c.prefix == "" && c.model == nil && len(c.headers) == 0
}

// Conditions says in words what the route matches. It leaves out headers' values, which may be secrets.
func (r *Route) Conditions() string {
	var words []string
	if r.match.prefix != "" {
		words = append(words, "paths under "+r.match.prefix)
	}
	if r.match.model != nil {
		words = append(words, "models "+strings.Join(r.match.model, "*"))
	}
	for _, h := range r.match.headers {
		words = append(words, "header "+h.name)
	}
	return cmp.Or(strings.Join(words, ", "), "everything")
}

// apply checks all but the model, and removes the prefix.
func (c *conditions) apply(path string, h http.Header) (rest string, ok bool) {
	for _, want := range c.headers {
		if !slices.Contains(h[want.name], want.value) {
			return "", false
		}
	}
	if c.prefix == "" {
		return path, true
	}
	rest, ok = strings.CutPrefix(path, c.prefix)
	if rest == "" {
		return "/", ok
	}
	return rest, ok && rest[0] == '/'
}

// A glob is a pattern split at its stars. Unlike in [path.Match], a star
// crosses slashes, which model names have, and no other character is special.
type glob []string

func newGlob(pattern string) glob { return strings.Split(pattern, "*") }

func (g glob) exact() bool { return len(g) == 1 }

func (g glob) matches(s string) bool {
	s, ok := strings.CutPrefix(s, g[0])
	if !ok || g.exact() {
		return ok && s == ""
	}
	for _, literal := range g[1 : len(g)-1] {
		if _, s, ok = strings.Cut(s, literal); !ok {
			return false
		}
	}
	return strings.HasSuffix(s, g[len(g)-1])
}
