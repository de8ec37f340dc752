package proxy

import (
	"net/http"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/digest"
	"github.com/pleat/pleat/internal/telemetry"
)

const tracerName = "github.com/pleat/pleat/proxy"

// begin opens the request's span, and takes Pleat's own headers out of it.
func (x *exchange) begin(r *http.Request) {
	propagator, headers := otel.GetTextMapPropagator(), propagation.HeaderCarrier(r.Header)
	ctx := r.Context()
	if !trace.SpanContextFromContext(ctx).IsValid() {
		ctx = propagator.Extract(ctx, headers)
	}
	ctx, x.span = otel.Tracer(tracerName).Start(ctx, "pleat.request", trace.WithSpanKind(trace.SpanKindServer))
	propagator.Inject(ctx, headers)
	x.out = r.WithContext(ctx)

	x.mode, x.instructions = strings.ToLower(r.Header.Get("X-Pleat-Compact")), r.Header.Get("X-Pleat-Instructions")
	x.caller = identify(r)
	if r.Method == http.MethodPost {
		x.endpoint, _ = history.EndpointAt(r.URL.Path)
	}
	x.record.Method, x.record.Path = r.Method, r.URL.Path
	x.record.Dialect, x.record.Counting = x.endpoint.Dialect, x.endpoint.Counting
}

func (x *exchange) note(r compaction.Report) {
	record := &x.record
	record.Conversation, record.Limit = r.Conversation, r.Limit
	record.TokensBefore, record.TokensAfter = r.TokensBefore, r.TokensAfter
	record.MessagesBefore, record.MessagesAfter = r.MessagesBefore, r.MessagesAfter
	record.Boundary, record.Reused = r.Boundary, r.Boundary != "" && !r.Folded
	record.Stalled, record.Degraded = r.Stalled, strings.Join(r.Degraded, ",")
	record.Shadow = x.route.Policy.Shadow
}

func (x *exchange) setReplyHeaders(h http.Header) {
	set := func(name, value string) {
		if value != "" {
			h[name] = []string{value}
		}
	}
	if x.record.TokensBefore > 0 {
		set("X-Pleat-Tokens-Before", strconv.Itoa(x.record.TokensBefore))
		set("X-Pleat-Tokens-After", strconv.Itoa(x.record.TokensAfter))
	}
	set("X-Pleat-Boundary", x.record.Boundary)
	set("X-Pleat-Degraded", x.record.Degraded)
	set("X-Pleat-Bypass", x.record.Bypass)
	if x.record.Shadow {
		set("X-Pleat-Shadow", "true")
	}
}

// finish reports the exchange, once its reply has ended.
func (x *exchange) finish() {
	r := &x.record
	r.Duration = time.Since(r.Start)
	if usage := x.usage.Load(); usage != nil {
		r.Usage = *usage
	}
	for _, o := range x.observers {
		o.Request(r)
	}
	if x.span == nil { // the request was malformed before it got to Pleat
		return
	}
	if x.span.IsRecording() {
		x.span.SetAttributes(
			attribute.String("http.request.method", r.Method), attribute.Int("http.response.status_code", r.Status),
			attribute.String("gen_ai.request.model", telemetry.Label(r.Model)),
			attribute.String("pleat.route", r.Route), attribute.String("pleat.dialect", string(r.Dialect)),
			attribute.Int("pleat.tokens_before", r.TokensBefore), attribute.Int("pleat.tokens_after", r.TokensAfter),
			attribute.String("pleat.boundary", r.Boundary), attribute.Int("pleat.retries", r.Retries),
			attribute.String("pleat.degraded", r.Degraded), attribute.String("pleat.bypass", r.Bypass))
		if r.Status >= http.StatusInternalServerError {
			x.span.SetStatus(codes.Error, r.Error)
		}
	}
	x.span.End()
}

func (p *Proxy) storeFailed(op string) {
	for _, o := range p.observers {
		o.StoreError(op)
	}
}

func (p *Proxy) folded(event compaction.Event, r *history.Request) {
	fold := &telemetry.Fold{Event: event, Excerpt: func(i int) (history.Role, string) { return r.Items[i].Role, excerpt(r.Message(i)) }}
	for _, o := range p.observers {
		o.Fold(fold)
	}
}

func excerpt(m *history.Message) string {
	const size = 240
	text := m.Text()
	for call := range m.All(history.Call) {
		text = digest.Prefix(text, size) + " " + call.Name + " " + digest.Prefix(call.Text, size)
	}
	for result := range m.All(history.Result) {
		text = digest.Prefix(text, size) + digest.Prefix(result.Output(), size)
	}
	return strings.Clone(digest.Prefix(text, size)) // so that the rest can be freed
}
