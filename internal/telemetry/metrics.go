package telemetry

import (
	"net/http"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// Metrics is a [SummaryObserver] that keeps Prometheus metrics in a registry of its
// own. No label holds a client's text, so clients cannot add series.
type Metrics struct {
	registry *prometheus.Registry

	requests, cacheHits, stalls, retries, fallbacks, bypasses *prometheus.CounterVec
	tokens, shadowTokens, upstreamTokens, summaryTokens       *prometheus.CounterVec
	folds, steps, storeErrors                                 *prometheus.CounterVec
	requestDuration, foldDuration                             *prometheus.HistogramVec
}

// NewMetrics returns Pleat's metrics, with those of the Go runtime and the process.
func NewMetrics() *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	factory := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	// The buckets span a model-free fold and a long streamed reply.
	seconds := []float64{0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300}
	histogram := func(name, help string, labels ...string) *prometheus.HistogramVec {
		return factory.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: seconds}, labels)
	}
	return &Metrics{
		registry: registry,

		requests:  counter("pleat_requests_total", "Requests answered, by HTTP status.", "route", "dialect", "code"),
		cacheHits: counter("pleat_cache_hits_total", "Requests that reused a stored boundary.", "route"),
		stalls:    counter("pleat_stalls_total", "Requests that waited for a summary.", "route"),
		retries:   counter("pleat_retries_total", "Requests sent again after the upstream refused them.", "route"),
		fallbacks: counter("pleat_fallbacks_total", "Requests served with a fallback.", "route", "reason"),
		bypasses:  counter("pleat_bypasses_total", "Requests passed on without compaction.", "route", "reason"),

		tokens:         counter("pleat_tokens_total", "Input tokens as received (before) and as forwarded (after), by Pleat's count.", "route", "stage"),
		shadowTokens:   counter("pleat_shadow_tokens_total", "Input tokens as received (before) and as a shadow policy would have forwarded them (after).", "route", "stage"),
		upstreamTokens: counter("pleat_upstream_tokens_total", "Tokens that upstreams reported for forwarded requests. The kinds do not overlap.", "route", "kind"),
		summaryTokens:  counter("pleat_summary_tokens_total", "Tokens spent on summary calls.", "route", "kind"),

		folds:       counter("pleat_compactions_total", "Folds adopted or failed.", "route", "trigger", "result", "shadow"),
		steps:       counter("pleat_compaction_steps_total", "Steps that changed a history.", "route", "step"),
		storeErrors: counter("pleat_store_errors_total", "Store operations that failed.", "op"),

		requestDuration: histogram("pleat_request_duration_seconds", "Time from a request's arrival to the end of its reply.", "route"),
		foldDuration:    histogram("pleat_compaction_duration_seconds", "Time taken to make a fold, summary calls included.", "route", "trigger"),
	}
}

// Handler serves the metrics to a scraper.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

// Request implements [Observer].
func (m *Metrics) Request(r *Request) {
	m.requests.WithLabelValues(r.Route, string(r.Dialect), strconv.Itoa(r.Status)).Inc()
	m.requestDuration.WithLabelValues(r.Route).Observe(r.Duration.Seconds())
	// Adding zero creates the series, so that rate() sees the first event.
	add(m.cacheHits, oneIf(r.Reused), r.Route)
	add(m.stalls, oneIf(r.Stalled), r.Route)
	add(m.retries, r.Retries, r.Route)
	if r.Degraded != "" {
		add(m.fallbacks, 1, r.Route, r.Degraded)
	}
	if r.Bypass != "" {
		add(m.bypasses, 1, r.Route, r.Bypass)
	}
	if !r.IsTurn() {
		return
	}
	add(m.tokens, r.TokensBefore, r.Route, "before")
	add(m.tokens, r.TokensSent(), r.Route, "after")
	if r.Shadow {
		add(m.shadowTokens, r.TokensBefore, r.Route, "before")
		add(m.shadowTokens, r.TokensAfter, r.Route, "after")
	}
	add(m.upstreamTokens, r.Usage.Input-r.Usage.CacheRead-r.Usage.CacheWrite, r.Route, "uncached")
	add(m.upstreamTokens, r.Usage.CacheRead, r.Route, "cache_read")
	add(m.upstreamTokens, r.Usage.CacheWrite, r.Route, "cache_write")
	add(m.upstreamTokens, r.Usage.Output, r.Route, "output")
}

// Fold implements [Observer].
func (m *Metrics) Fold(f *Fold) {
	add(m.folds, 1, f.Route, f.Trigger, f.Result, strconv.FormatBool(f.Shadow))
	if f.Shadow {
		return
	}
	m.foldDuration.WithLabelValues(f.Route, f.Trigger).Observe(float64(f.DurationMS) / 1000)
	for _, step := range f.Steps {
		add(m.steps, 1, f.Route, step)
	}
}

// Summary implements [SummaryObserver].
func (m *Metrics) Summary(s *Summary) {
	add(m.summaryTokens, s.Usage.InputTokens, s.Route, "input")
	add(m.summaryTokens, s.Usage.OutputTokens, s.Route, "output")
}

// StoreError implements [Observer].
func (m *Metrics) StoreError(op string) { add(m.storeErrors, 1, op) }

// add ignores a negative n, which an upstream may report and a counter panics on.
func add(c *prometheus.CounterVec, n int, labels ...string) {
	c.WithLabelValues(labels...).Add(float64(max(n, 0)))
}

func oneIf(b bool) int {
	if b {
		return 1
	}
	return 0
}
