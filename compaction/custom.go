package compaction

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pleat/pleat/history"
)

// Custom returns a step that calls a [Compactor]. identity is whatever, besides
// the name, decides its results; when it changes, conversations fold afresh.
func Custom(name, identity string, c Compactor) Step {
	return &custom{name: name, Identity: identity, compactor: c}
}

type custom struct {
	Identity  string `json:"identity"`
	name      string
	compactor Compactor
}

// compactorTimeout bounds a compactor that sets no time-out of its own.
const compactorTimeout = 5 * time.Minute

func (s *custom) Name() string { return s.name }

func (*custom) callsOut() {}

func (s *custom) apply(ctx context.Context, f *fold) error {
	end := min(f.newest(), f.position)
	if f.Policy.Shadow || end <= f.cutIndex(&f.next) {
		return errNothingToDo
	}
	f.advise(ctx, func() func(int) bool {
		cut := f.cutIndex(&f.next)
		return func(i int) bool { return i >= cut && i < end }
	})
	in, origins := f.compactorInput(end)
	ctx, cancel := context.WithTimeout(ctx, compactorTimeout)
	defer cancel()
	out, err := callForeign(ctx, func(ctx context.Context) ([]json.RawMessage, error) { return s.compactor.Compact(ctx, in) })
	if err != nil {
		return err
	}
	if err := f.takeResult(out, origins, end); err != nil {
		return fmt.Errorf("invalid result: %w", err)
	}
	return nil
}

// origins tells, by their content, which of the client's messages a compactor was given.
type origins map[[32]byte][]int

// compactorInput returns the part of the view that the boundary's key covers. An
// earlier summary comes as a user message of its own, for the compactor to replace.
func (f *fold) compactorInput(end int) (Input, origins) {
	p := f.next
	p.Digest, p.RecallBudget = "", 0
	v := f.build(&p)
	in, from := Input{Dialect: f.Request.Dialect}, origins{}
	summary, outside := p.Summary.Text, f.preamble
	for j, e := range v.entries {
		if e.Index >= end || e.Index >= 0 && e.Index < f.Request.Index(0) {
			outside += v.tokens[j]
			continue
		}
		if summary != "" && (e.Index < 0 || e.Index >= f.head) {
			in.Messages, summary = append(in.Messages, in.Dialect.NewUser(summary).Raw), ""
		}
		raw := bytes.Clone(f.rawOf(e)) // the compactor may keep or change it
		if in.Messages = append(in.Messages, raw); e.Index >= 0 {
			sum := f.decode(raw).Sum()
			from[sum] = append(from[sum], e.Index)
		}
	}
	in.TargetTokens = max(int(float64(f.budget.target-outside)*f.trail.gauge.scale), 0)
	return in, from
}

// takeResult turns a compactor's messages into a plan. The head stays whatever
// they say, and new text before the first model output joins it as the summary,
// so that roles still alternate.
func (f *fold) takeResult(out []json.RawMessage, from origins, end int) error {
	if len(out) == 0 || len(out) > history.MaxMessages {
		return fmt.Errorf("it has %d messages", len(out))
	}
	var notes []string
	var kept []replacement
	last, latest := -1, f.latestUser(&f.next)
	for n, raw := range out {
		if !json.Valid(raw) { // Decode would not look past the first value
			return fmt.Errorf("message %d is not one JSON value", n)
		}
		m, err := f.Request.Dialect.Decode(bytes.TrimSpace(raw))
		if err != nil {
			return fmt.Errorf("message %d: %w", n, err)
		}
		i := from.after(m.Sum(), last)
		last = max(last, i)
		opening := kept == nil && (m.Role == history.User || m.Role == history.System) && !m.Has(history.Result)
		switch {
		case i >= 0 && (i < f.head || !f.items[i].Chained || m.Role == history.Pinned):
		case opening && i >= 0 && i == latest: // it follows the digest anyway
		case opening || kept == nil && i < 0 && m.Role == history.Assistant && !m.Has(history.Call) && !f.followedByUser(out[n+1:]):
			notes = append(notes, m.Text())
		case i >= 0:
			kept = append(kept, replacement{Ordinal: f.items[i].Ordinal})
		case m.Role == history.Other || len(m.Parts) == 0:
			return fmt.Errorf("message %d has no known role, or no content", n)
		default:
			kept = append(kept, replacement{Raw: bytes.Clone(m.Raw)})
		}
	}
	p := &f.next
	p.Cut, p.Replacement, p.Custom = f.items[end].Ordinal, kept, true
	p.SystemFrom, p.Summary, p.Prior = p.Cut, summary{strings.Join(notes, "\n\n"), p.Cut}, summary{}
	f.settle()
	return f.checkOrder(f.after)
}

func (f *fold) followedByUser(rest []json.RawMessage) bool {
	if len(rest) == 0 {
		return false
	}
	m, err := f.Request.Dialect.Decode(bytes.TrimSpace(rest[0]))
	return err == nil && m.Role == history.User
}

// after returns the first index past last that had this content, or -1.
func (o origins) after(sum [32]byte, last int) int {
	if n, _ := slices.BinarySearch(o[sum], last+1); n < len(o[sum]) {
		return o[sum][n]
	}
	return -1
}
