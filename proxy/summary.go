package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/completion"
	"github.com/pleat/pleat/internal/models"
	"github.com/pleat/pleat/internal/quota"
	"github.com/pleat/pleat/internal/telemetry"
)

// A host serves the engine for one request. Drafts use it after that request
// has ended, so it reads only what the exchange no longer changes.
type host struct {
	x                *exchange
	body             *body
	completionTokens bool
}

func (h *host) Hold() (release func()) {
	h.body.hold()
	return h.body.release
}

func (h *host) Writer(step *compaction.Summarize, model string) compaction.Writer {
	x := h.x
	own := *x.out.URL
	own.Path, own.RawPath = x.endpoint.Path, ""
	call := completion.Call{
		Dialect: x.endpoint.Dialect, URL: &own, Header: sideHeaders(x.out.Header), Transport: x.next,
		Model: cmp.Or(model, step.Model, x.record.Model), CompletionTokens: h.completionTokens,
	}
	switch elsewhere := step.Upstream != "" || step.APIKey != ""; {
	case elsewhere && x.wasAccepted():
		h.redirect(&call, step)
	case step.Upstream != "": // the operator's key is not spent on a stranger, who pays for their own summary
		call.Model = x.record.Model
	}
	call.Header.Set("X-Pleat-Purpose", "summary")
	call.CompletionTokens = call.CompletionTokens || models.IsOpenAI(call.Model)

	w := compaction.Writer{Model: call.Model, Own: call.URL == &own && call.Model == x.record.Model, Admit: h.admit}
	w.StandIn = step.Upstream != "" && w.Own
	w.Window, w.MaxOutput = x.knownWindow(call.Model)
	w.Complete = func(ctx context.Context, system, user string, maxTokens int) (string, compaction.Usage, error) {
		call := call
		call.System, call.User, call.MaxTokens = system, user, maxTokens
		text, usage, err := complete(ctx, call)
		for _, o := range x.observers {
			if o, ok := o.(telemetry.SummaryObserver); ok {
				o.Summary(&telemetry.Summary{Route: x.route.Name, Model: call.Model, Usage: usage})
			}
		}
		return text, usage, err
	}
	return w
}

// redirect gives a call the step's own upstream and key, and none of the caller's headers.
func (h *host) redirect(call *completion.Call, step *compaction.Summarize) {
	version := call.Header.Get("Anthropic-Version")
	call.Header = http.Header{}
	if base, err := url.Parse(step.Upstream); err == nil && step.Upstream != "" {
		call.Dialect, call.URL, call.CompletionTokens = history.Chat, join(base, history.Chat.Path(), ""), false
		call.Transport = h.x.transport
	} else {
		query := call.URL.Query()
		for name := range query {
			if isCredential(name) {
				query.Del(name)
			}
		}
		call.URL.RawQuery = query.Encode()
	}
	switch {
	case step.APIKey == "":
	case call.Dialect == history.Messages:
		call.Header.Set("X-Api-Key", step.APIKey)
		call.Header.Set("Anthropic-Version", version)
	default:
		call.Header.Set("Authorization", "Bearer "+step.APIKey)
	}
}

// admissionWait is how long a summary waits for a place before Pleat counts as overloaded.
const admissionWait = 2 * time.Second

func (h *host) admit(ctx context.Context) (release func(), err error) {
	x := h.x
	limits := quota.Limits{Total: int64(x.config.Limits.Summaries), PerTenant: int64(x.config.Limits.TenantSummaries)}
	for ends := time.Now().Add(admissionWait); !x.summaries.Take(x.caller.tenant, 1, limits); {
		if time.Now().After(ends) {
			return nil, compaction.ErrBusy
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(admissionWait / 50):
		}
	}
	return func() { x.summaries.Give(x.caller.tenant, 1) }, nil
}

func complete(ctx context.Context, call completion.Call) (string, compaction.Usage, error) {
	ctx, span := otel.Tracer(tracerName).Start(ctx, "pleat.summary", trace.WithSpanKind(trace.SpanKindClient))
	defer span.End()
	call.Header = call.Header.Clone()
	otel.GetTextMapPropagator().Inject(ctx, propagation.HeaderCarrier(call.Header))
	answer, err := completion.Ask(ctx, call)
	span.SetAttributes(attribute.String("gen_ai.request.model", telemetry.Label(call.Model)),
		attribute.Int("gen_ai.usage.input_tokens", answer.InputTokens), attribute.Int("gen_ai.usage.output_tokens", answer.OutputTokens))
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
	}
	if errors.Is(err, completion.ErrTooLong) {
		err = compaction.ErrPromptTooLong
	}
	return answer.Text, compaction.Usage{InputTokens: answer.InputTokens, OutputTokens: answer.OutputTokens}, err
}
