package proxy

import (
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/policy"
)

// check refuses what can be refused before the body is read.
func (x *exchange) check() error {
	r := x.out
	if x.mode != "" && x.mode != "off" && x.mode != "now" {
		return badRequest(`X-Pleat-Compact must be "off" or "now"`)
	}
	if e, _ := history.EndpointAt(r.URL.Path); e.Dialect == history.Responses && strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		return &failure{http.StatusUpgradeRequired, "websocket_not_supported", "Pleat cannot see a history that is sent over a WebSocket; use HTTP"}
	}
	if isManual(r) && r.Method != http.MethodPost {
		return &failure{http.StatusMethodNotAllowed, "method_not_allowed", manualPath + " takes POST"}
	}
	return nil
}

// aim picks the route, and turns the request to face its upstream.
func (x *exchange) aim(model string) error {
	r := x.out
	route, rest := x.config.Match(r.URL.EscapedPath(), model, r.Header)
	switch {
	case x.routed && climbs(r.URL.Path):
		return badRequest(`the path must start with "/" and have no ".." in it, nor escapes within escapes`)
	case route == nil && !x.routed:
		route = &policy.Route{Name: "default", Policy: x.config.Policies["default"]}
	case route == nil || x.routed && route.Upstream == nil:
		return &failure{http.StatusNotFound, "no_route", "no route with an upstream matches this request; `pleat check` lists the routes"}
	case x.routed:
		r.URL, r.Host = join(route.Upstream, rest, r.URL.RawQuery), route.Upstream.Host
	}
	x.route, x.record.Route = route, route.Name
	x.caller.belongTo(r.Header, route.Policy.TenantHeader)
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Pleat-") {
			delete(r.Header, name)
		}
	}
	// Java's client offers h2c with every request. An HTTP/2 upstream cannot be
	// sent the offer, and one that took it would be open to any path.
	if upgrade := r.Header.Get("Upgrade"); upgrade != "" && (x.endpoint.Dialect != "" || strings.Contains(strings.ToLower(upgrade), "h2c")) {
		for _, name := range [...]string{"Upgrade", "Connection", "Http2-Settings"} {
			r.Header.Del(name)
		}
	}
	if e, ok := history.EndpointAt(r.URL.Path); ok && e.Dialect == x.endpoint.Dialect {
		x.endpoint = e
	}
	return nil
}

// climbs reports whether some server would take a decoded path to lead out of its base.
func climbs(path string) bool {
	if !strings.HasPrefix(path, "/") {
		return true
	}
	// Each server on the way may decode it again. No honest path has more layers than this.
	const mostLayers = 3
	for layer := 0; percentEscape.MatchString(path); layer++ {
		if layer == mostLayers {
			return true
		}
		path = percentEscape.ReplaceAllStringFunc(path, func(escape string) string {
			c, _ := url.PathUnescape(escape) // it is well formed
			return c
		})
	}
	return strings.Contains(path, "..") &&
		slices.Contains(strings.FieldsFunc(path, func(c rune) bool { return c == '/' || c == '\\' || c == ';' }), "..")
}

var percentEscape = regexp.MustCompile(`%[[:xdigit:]]{2}`)

// join appends an escaped path and a query to a base URL. A leading /v1 is
// dropped if the base has a version in it already.
func join(base *url.URL, path, query string) *url.URL {
	if rest, ok := strings.CutPrefix(path, "/v1"); ok && (rest == "" || rest[0] == '/') && versions(base.Path) > 0 {
		path = rest
	}
	u := &url.URL{Scheme: base.Scheme, Host: base.Host, RawPath: strings.TrimSuffix(base.EscapedPath(), "/") + path, RawQuery: query}
	u.Path, _ = url.PathUnescape(u.RawPath) // both halves come from parsed URLs
	if base.RawQuery != "" {
		u.RawQuery = strings.TrimSuffix(base.RawQuery+"&"+query, "&")
	}
	return u
}

// versions counts a path's segments such as v1 and v1beta.
func versions(path string) (n int) {
	for segment := range strings.SplitSeq(path, "/") {
		if len(segment) > 1 && segment[0] == 'v' && segment[1] >= '0' && segment[1] <= '9' {
			n++
		}
	}
	return n
}

// deployment returns the name that stands for the model in Azure's paths, or "".
func deployment(path string) string {
	_, rest, _ := strings.Cut(path, "/deployments/")
	name, _, _ := strings.Cut(rest, "/")
	return name
}

// explainNotFound says what to do when a 404 looks like the fault of a base URL.
// It replaces the reply only if that cannot be the API's own answer about a model.
func (x *exchange) explainNotFound(resp *http.Response) error {
	path := x.out.URL.Path
	doubled := strings.Contains(path, "/v1/v1/")
	switch {
	case !x.routed || x.endpoint.Dialect == "" || resp.StatusCode != http.StatusNotFound:
		return nil
	case doubled:
		x.record.Error = "the upstream answered 404 to a path with /v1 twice: take one /v1 off the client's base URL"
	case versions(path) == 0 && deployment(path) == "":
		x.record.Error = "the upstream answered 404 to a path with no /v1: add /v1 to the client's base URL or to Pleat's upstream"
	default:
		return nil
	}
	if !doubled && strings.Contains(resp.Header.Get("Content-Type"), "json") {
		resp.Header.Set("X-Pleat-Hint", x.record.Error)
		return nil
	}
	_ = resp.Body.Close()
	return &failure{http.StatusNotFound, "wrong_base_url", x.record.Error}
}
