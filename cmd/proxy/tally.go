package main

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/display"
	"github.com/pleat/pleat/internal/telemetry"
)

// A tally is a [telemetry.Observer] that sums up a run in one line.
type tally struct {
	storeErrors atomic.Int64

	mu                            sync.Mutex
	requests, folds               int
	received, sent, summaryTokens int
	shadow                        bool
	fallbacks, bypasses, errors   incidents
}

// incidents counts one kind of trouble, and keeps the latest reason for it.
type incidents struct {
	count  int
	reason string
}

func (i *incidents) add(reason string) {
	if reason != "" {
		i.count++
		i.reason = reason
	}
}

func (t *tally) Request(r *telemetry.Request) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.requests++
	t.shadow = t.shadow || r.Shadow
	if !r.Counting && r.Error == "" {
		t.received += r.TokensBefore
		t.sent += r.TokensAfter
	}
	t.fallbacks.add(r.Degraded)
	t.bypasses.add(r.Bypass)
	t.errors.add(r.Error)
}

func (t *tally) Fold(f *telemetry.Fold) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if f.Result != compaction.Failed {
		t.folds++
	}
	t.summaryTokens += f.Usage.InputTokens + f.Usage.OutputTokens
}

func (t *tally) StoreError(string) { t.storeErrors.Add(1) }

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.requests == 0 {
		return "no requests came through; the command must take its base URL from OPENAI_BASE_URL or ANTHROPIC_BASE_URL"
	}
	verb := "sent"
	if t.shadow {
		verb = "in shadow mode, would have sent"
	}
	parts := []string{
		display.Count(t.requests, "request") + ", " + display.Count(t.folds, "fold"),
		fmt.Sprintf("%s %s of %s", verb, display.Commas(t.sent), display.Count(t.received, "input token")),
	}
	if t.summaryTokens > 0 {
		parts = append(parts, "summaries took "+display.Count(t.summaryTokens, "token"))
	}
	note := func(noun string, i incidents) {
		if i.count > 0 {
			parts = append(parts, fmt.Sprintf("%s (%s)", display.Count(i.count, noun), display.Printable(i.reason, ' ')))
		}
	}
	note("fallback", t.fallbacks)
	note("bypass", t.bypasses)
	note("error", t.errors)
	if n := t.storeErrors.Load(); n > 0 {
		parts = append(parts, display.Count(int(n), "store error"))
	}
	return strings.Join(parts, "; ")
}
