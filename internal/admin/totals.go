package admin

import (
	"net/http"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/telemetry"
)

// totals sum up a route, a conversation or everything.
type totals struct {
	Requests, Errors            int
	Received, Sent              int // tokens, by Pleat's count
	ShadowSaved                 int // tokens that a shadow policy would not have sent
	Input, Cached               int // tokens, by the provider's count
	Folds, FailedFolds          int
	Stalls, Fallbacks, Bypasses int
	Cost                        cost
}

func requestTotals(r *telemetry.Request) totals {
	t := totals{Requests: 1}
	if r.Error != "" || r.Status >= http.StatusBadRequest {
		t.Errors = 1
	}
	if r.Stalled {
		t.Stalls = 1
	}
	if r.Degraded != "" {
		t.Fallbacks = 1
	}
	if r.Bypass != "" {
		t.Bypasses = 1
	}
	if r.IsTurn() {
		t.Received, t.Sent = r.TokensBefore, r.TokensSent()
		t.ShadowSaved = t.Sent - r.TokensAfter
		t.Input = max(r.Usage.Input, 0)
		t.Cached = min(max(r.Usage.CacheRead, 0), t.Input)
	}
	return t
}

func foldTotals(e *compaction.Event) totals {
	switch {
	case e.Shadow:
		return totals{}
	case e.Result == compaction.Failed:
		return totals{FailedFolds: 1}
	default:
		return totals{Folds: 1}
	}
}

func (t *totals) add(d *totals) {
	t.Requests += d.Requests
	t.Errors += d.Errors
	t.Received += d.Received
	t.Sent += d.Sent
	t.ShadowSaved += d.ShadowSaved
	t.Input += d.Input
	t.Cached += d.Cached
	t.Folds += d.Folds
	t.FailedFolds += d.FailedFolds
	t.Stalls += d.Stalls
	t.Fallbacks += d.Fallbacks
	t.Bypasses += d.Bypasses
	t.Cost.add(d.Cost)
}
