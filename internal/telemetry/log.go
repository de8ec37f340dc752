package telemetry

import (
	"net/http"
	"strings"
	"unicode"

	"github.com/rs/zerolog"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/display"
)

// NewLogger returns an Observer that writes one line for each request and each fold.
func NewLogger(log zerolog.Logger) Observer { return &logger{log} }

type logger struct{ log zerolog.Logger }

func (l *logger) Request(r *Request) {
	e := l.event(r.Error != "" || r.Degraded != "" || r.Status >= http.StatusInternalServerError)
	if !e.Enabled() {
		return
	}
	e.Str("method", Label(r.Method)).Str("path", Label(r.Path)).Int("status", r.Status)
	e.Int64("duration_ms", r.Duration.Milliseconds())
	e.text("route", r.Route)
	e.text("dialect", string(r.Dialect))
	e.text("model", Label(r.Model))
	e.text("conversation", r.Conversation)
	e.count("tokens_before", r.TokensBefore)
	e.count("tokens_after", r.TokensAfter)
	e.count("limit", r.Limit)
	e.text("boundary", r.Boundary)
	e.count("input_tokens", r.Usage.Input)
	e.count("cached_tokens", r.Usage.CacheRead)
	e.count("output_tokens", r.Usage.Output)
	e.count("retries", r.Retries)
	e.flag("stalled", r.Stalled)
	e.flag("shadow", r.Shadow)
	e.text("degraded", r.Degraded)
	e.text("bypass", r.Bypass)
	e.text(zerolog.ErrorFieldName, excerpt(r.Error, maxError))
	e.Msg("request")
}

func (l *logger) Fold(f *Fold) {
	e := l.event(f.Result != compaction.Success)
	e.Str("result", f.Result).Str("trigger", f.Trigger).Int64("duration_ms", f.DurationMS)
	e.text("route", f.Route)
	e.text("model", Label(f.Model))
	e.text("conversation", f.Conversation)
	e.text("boundary", f.ID)
	e.text("steps", strings.Join(f.Steps, ","))
	e.count("tokens_before", f.TokensBefore)
	e.count("tokens_after", f.TokensAfter)
	e.count("messages_before", f.MessagesBefore)
	e.count("messages_after", f.MessagesAfter)
	e.text("summary_model", Label(f.SummaryModel))
	e.count("summary_input_tokens", f.Usage.InputTokens)
	e.count("summary_output_tokens", f.Usage.OutputTokens)
	e.flag("shadow", f.Shadow)
	e.text("reason", f.Reason)
	e.Msg("fold")
}

// StoreError logs at debug level, since the store itself reports an outage once.
func (l *logger) StoreError(op string) { l.log.Debug().Str("op", op).Msg("store error") }

func (l *logger) event(warn bool) line {
	level := zerolog.InfoLevel
	if warn {
		level = zerolog.WarnLevel
	}
	return line{l.log.WithLevel(level)} //nolint:zerologlint // The caller ends the line with Msg.
}

// A line is a log event whose own methods leave out zero values.
type line struct{ *zerolog.Event }

func (l line) text(key, s string) {
	if s != "" {
		l.Str(key, s)
	}
}

func (l line) count(key string, n int) {
	if n != 0 {
		l.Int(key, n)
	}
}

func (l line) flag(key string, on bool) {
	if on {
		l.Bool(key, true)
	}
}

// The most bytes shown of a client's text and of an error.
const (
	maxLabel = 128
	maxError = 512
)

// Label makes a client's text, such as a model name, short and safe to show on one line.
func Label(s string) string { return excerpt(s, maxLabel) }

// excerpt cuts s at about size bytes, and replaces what could drive a
// terminal, break a line or reorder it.
func excerpt(s string, size int) string {
	if len(s) > size {
		s = strings.ToValidUTF8(s[:size], "") + "…"
	}
	return display.Printable(s, unicode.ReplacementChar)
}
