package telemetry

import "github.com/pleat/pleat/history"

// IsTurn reports whether Pleat read the request and passed it to a model. Only
// such requests add to token totals.
func (r *Request) IsTurn() bool {
	_, forwarded := history.EndpointAt(r.Path) // A manual fold is read too, but goes no further.
	return forwarded && r.TokensBefore > 0 && !r.Counting && r.Error == ""
}

// TokensSent is the count of what really went upstream, also under a shadow policy.
func (r *Request) TokensSent() int {
	if r.Shadow {
		return r.TokensBefore
	}
	return r.TokensAfter
}
