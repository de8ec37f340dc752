package proxy

import (
	"net/http"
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
