package telemetry_test

import (
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/reply"
	"github.com/pleat/pleat/internal/telemetry"
)

func scrape(t *testing.T, m *telemetry.Metrics) string {
	t.Helper()
	w := httptest.NewRecorder()
	m.Handler().ServeHTTP(w, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/metrics", nil))
	if w.Code != http.StatusOK {
		t.Fatalf("scrape: status %d: %s", w.Code, w.Body)
	}
	return w.Body.String()
}

// ownLines leaves out comments and the runtime's metrics.
func ownLines(exposition string) []string {
	var lines []string
	for line := range strings.SplitSeq(exposition, "\n") {
		if strings.HasPrefix(line, "pleat_") {
			lines = append(lines, line)
		}
	}
	return lines
}

func wantSamples(t *testing.T, m *telemetry.Metrics, samples ...string) {
	t.Helper()
	got := scrape(t, m)
	for _, sample := range samples {
		if !strings.Contains(got, "\n"+sample+"\n") {
			t.Errorf("missing: %s", sample)
		}
	}
	if t.Failed() {
		t.Log(strings.Join(ownLines(got), "\n"))
	}
}

// busyMetrics has a sample of every metric.
func busyMetrics() *telemetry.Metrics {
	m := telemetry.NewMetrics()
	m.Request(request())
	m.Request(request(func(r *telemetry.Request) {
		r.Reused, r.Stalled, r.Retries, r.Degraded = false, true, 2, "summary failed"
	}))
	m.Request(request(func(r *telemetry.Request) { r.Route, r.Shadow = "trial", true }))
	m.Request(&telemetry.Request{Route: "default", Status: 400, Bypass: "not JSON"})
	m.Fold(fold(compaction.Success))
	m.Summary(&telemetry.Summary{Route: "default", Usage: compaction.Usage{InputTokens: 5000, OutputTokens: 300}})
	shadow := fold(compaction.Success)
	shadow.Shadow = true
	m.Fold(shadow)
	m.StoreError("get")
	return m
}

func TestMetricsCountWhatHappened(t *testing.T) {
	wantSamples(t, busyMetrics(),
		`pleat_requests_total{code="200",dialect="chat",route="default"} 2`,
		`pleat_requests_total{code="400",dialect="",route="default"} 1`,
		`pleat_request_duration_seconds_sum{route="default"} 3`,
		`pleat_tokens_total{route="default",stage="before"} 18000`,
		`pleat_tokens_total{route="default",stage="after"} 8000`,
		`pleat_tokens_total{route="trial",stage="after"} 9000`,
		`pleat_shadow_tokens_total{route="trial",stage="after"} 4000`,
		`pleat_upstream_tokens_total{kind="uncached",route="default"} 20`,
		`pleat_upstream_tokens_total{kind="cache_read",route="default"} 6000`,
		`pleat_upstream_tokens_total{kind="cache_write",route="default"} 2000`,
		`pleat_upstream_tokens_total{kind="output",route="default"} 100`,
		`pleat_cache_hits_total{route="default"} 1`,
		`pleat_stalls_total{route="default"} 1`,
		`pleat_stalls_total{route="trial"} 0`,
		`pleat_retries_total{route="default"} 2`,
		`pleat_fallbacks_total{reason="summary failed",route="default"} 1`,
		`pleat_bypasses_total{reason="not JSON",route="default"} 1`,
		`pleat_compactions_total{result="success",route="default",shadow="false",trigger="auto"} 1`,
		`pleat_compactions_total{result="success",route="default",shadow="true",trigger="auto"} 1`,
		`pleat_compaction_steps_total{route="default",step="summarize"} 1`,
		`pleat_compaction_duration_seconds_sum{route="default",trigger="auto"} 2`,
		`pleat_summary_tokens_total{kind="input",route="default"} 5000`,
		`pleat_summary_tokens_total{kind="output",route="default"} 300`,
		`pleat_store_errors_total{op="get"} 1`,
	)
}

func TestOnlyTurnsAddTokens(t *testing.T) {
	m := telemetry.NewMetrics()
	m.Request(request())
	m.Request(request(func(r *telemetry.Request) { r.Counting = true }))
	m.Request(request(func(r *telemetry.Request) { r.Path = "/pleat/compact" }))
	m.Request(request(func(r *telemetry.Request) { r.Status, r.Error = 502, "upstream unreachable" }))
	wantSamples(t, m, `pleat_tokens_total{route="default",stage="before"} 9000`)
}

func TestImpossibleUsageIsNotCounted(t *testing.T) {
	m := telemetry.NewMetrics()
	m.Request(request(func(r *telemetry.Request) { r.Usage = reply.Usage{Input: 1, CacheRead: 5, Output: -3} }))
	wantSamples(t, m,
		`pleat_upstream_tokens_total{kind="uncached",route="default"} 0`,
		`pleat_upstream_tokens_total{kind="output",route="default"} 0`)
}

func TestMetricsFollowPrometheusConventions(t *testing.T) {
	if problems, err := promlint.New(strings.NewReader(scrape(t, busyMetrics()))).Lint(); err != nil || len(problems) > 0 {
		t.Errorf("lint: %v, %v", problems, err)
	}
}

func TestPromtoolAcceptsTheMetrics(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil {
		t.Skip("promtool is not on PATH")
	}
	cmd := exec.CommandContext(t.Context(), "promtool", "check", "metrics")
	cmd.Stdin = strings.NewReader(scrape(t, busyMetrics()))
	// Old releases, such as 2.42, object to the name of any type in a metric's
	// name. The current linter objects only to the metric's own type.
	const retired = "pleat_summary_tokens_total metric name should not include type 'summary'\n"
	if out, err := cmd.CombinedOutput(); err != nil && string(out) != retired {
		t.Errorf("promtool: %v\n%s", err, out)
	}
}
