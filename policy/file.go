package policy

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/pleat/pleat/compaction"
)

func (r *reader) config(root *node) *Config {
	c := &Config{
		Policies: map[string]*Policy{defaultName: {Policy: compaction.DefaultPolicy(), Name: defaultName}},
		Limits:   defaultLimits(),
	}
	var routes *node
	r.mapping(root, fields{
		"routes": func(n *node) { routes = n }, // Read last, as they name policies.
		"policies": func(n *node) {
			for _, entry := range r.entries(n) {
				c.Policies[entry.key] = r.policy(entry)
			}
		},
		"models": func(n *node) { c.models = r.models(n) },
		"limits": func(n *node) { r.limits(n, &c.Limits) },
	})
	c.Routes = r.routes(routes, c.Policies)
	if len(c.Routes) == 0 {
		c.Routes = []*Route{{Name: defaultName, Policy: c.Policies[defaultName]}}
	}
	return c
}

func (r *reader) routes(n *node, policies map[string]*Policy) []*Route {
	var routes []*Route
	lines := map[string]int{}
	catchAll := 0 // the line of a route that matches everything
	for i, item := range r.list(n) {
		if item.kind == nullNode {
			r.fail(item.line, "this route is empty (give it an upstream, or remove it)")
			continue
		}
		before := len(r.mistakes)
		route := r.route(item, i, policies)
		sound := len(r.mistakes) == before
		if first, taken := lines[route.Name]; taken {
			r.fail(item.line, "duplicate route name (rename this route or the one on line %d)", first)
		}
		lines[route.Name] = item.line
		if catchAll != 0 {
			r.fail(item.line, "this route is never reached: the one on line %d matches everything (move that one last)", catchAll)
		} else if sound && route.match.empty() {
			catchAll = item.line
		}
		routes = append(routes, route)
	}
	return routes
}

func (r *reader) route(n *node, index int, policies map[string]*Policy) *Route {
	route := &Route{Name: fmt.Sprintf("route-%d", index+1), Policy: policies[defaultName]}
	r.mapping(n, fields{
		"name":     into(r, &route.Name, parseName),
		"match":    func(n *node) { route.match = r.conditions(n) },
		"upstream": into(r, &route.Upstream, parseUpstream),
		"policy": func(n *node) {
			name, ok := r.text(n)
			if route.Policy = policies[name]; ok && route.Policy == nil {
				r.unknown(n.line, "policy", n.text, slices.Collect(maps.Keys(policies)))
			}
		},
	})
	return route
}

func (r *reader) conditions(n *node) (c conditions) {
	r.mapping(n, fields{
		"path_prefix": into(r, &c.prefix, parsePrefix),
		"model":       into(r, &c.model, parseGlob),
		"headers": func(n *node) {
			for name, values := range r.headers(n) {
				c.headers = append(c.headers, headerCondition{name, values[0]})
			}
		},
	})
	return c
}

// parsePrefix returns the prefix escaped, as clients send it.
func parsePrefix(s string) (string, error) {
	path, err := url.PathUnescape(s)
	if err != nil || !strings.HasPrefix(s, "/") || strings.ContainsAny(s, "*?#") {
		return "", errors.New("must be a plain path that starts with a slash, such as /support")
	}
	return strings.TrimRight((&url.URL{Path: path, RawPath: s}).EscapedPath(), "/"), nil
}

func parseGlob(s string) (glob, error) {
	s, err := parseName(s)
	return newGlob(s), err
}

// models returns the exact names, then the patterns, each in the file's order.
func (r *reader) models(n *node) []modelRule {
	var exact, patterns []modelRule
	for _, entry := range r.entries(n) {
		rule := modelRule{pattern: newGlob(entry.key)}
		r.mapping(entry, r.tagged(&rule.model, 1))
		if len(entry.children) == 0 {
			r.require(entry, "window", "32768")
		}
		if m := rule.model; m.Window > 0 && m.MaxOutput > m.Window {
			r.fail(entry.get("max_output").line, `"max_output" must not be over "window"`)
		}
		if rule.pattern.exact() {
			exact = append(exact, rule)
		} else {
			patterns = append(patterns, rule)
		}
	}
	return append(exact, patterns...)
}

func (r *reader) limits(n *node, l *Limits) {
	before := len(r.mistakes)
	r.mapping(n, r.tagged(l, 1))
	if len(r.mistakes) > before {
		return
	}
	within(r, n, "tenant_buffer_bytes", &l.TenantBufferBytes, "buffer_bytes", l.BufferBytes)
	within(r, n, "body_bytes", &l.BodyBytes, "tenant_buffer_bytes", l.TenantBufferBytes)
	within(r, n, "tenant_summaries", &l.TenantSummaries, "summaries", l.Summaries)
}

// within keeps one limit inside another. A default gives way; a written one is a mistake.
func within[T cmp.Ordered](r *reader, n *node, key string, inner *T, outerKey string, outer T) {
	if written := n.get(key); written == nil {
		*inner = min(*inner, outer)
	} else if *inner > outer {
		r.fail(written.line, "%q must not be over %q (raise that too)", key, outerKey)
	}
}
