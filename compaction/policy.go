// Package compaction folds histories to fit a limit, rarely and deeply, and
// remembers each fold as a boundary so that later requests repeat it exactly.
//
// Programs that embed Pleat need [Compactor] and [Hooks]. The [Engine] is what
// package proxy drives.
package compaction

import (
	"context"
	"encoding/json"
	"time"

	"github.com/pleat/pleat/history"
)

// A Policy says when and how to fold. It must not change once it is in use.
type Policy struct {
	// Limit is the most input tokens to send. If zero, the model's window is.
	Limit int
	// Trigger starts a fold, which aims at Target.
	Trigger, Target Threshold
	// Always runs every step on every request.
	Always bool
	// Auto lets requests fold unasked. Stored boundaries apply either way.
	Auto bool
	// Shadow works out what would happen, but calls nothing and changes nothing.
	Shadow bool
	// Recall quotes folded passages after a user message that asks about them.
	Recall bool
	Steps  []Step
	Hooks  []Hooks
}

// A Threshold is a share of the room that the head and the tools leave under
// the limit if it is at most 1, and otherwise a count of tokens.
type Threshold float64

// DefaultPolicy returns the policy of a route that names none.
func DefaultPolicy() Policy {
	return Policy{Trigger: 0.75, Target: 0.4, Auto: true, Recall: true, Steps: []Step{NewPrune(), NewSummarize()}}
}

// A Step is one way to shorten a history. Its JSON encoding is its identity:
// boundaries are kept for as long as that stays the same.
type Step interface {
	// Name is what the config file calls it.
	Name() string
	// apply changes the fold's plan. If it fails, the change is discarded.
	apply(ctx context.Context, f *fold) error
}

// A Compactor is a custom way to shorten a history.
type Compactor interface {
	// Compact returns messages, in the same dialect, to stand for in.Messages.
	// An error, or a result that is invalid or no shorter, keeps the history as it was.
	Compact(ctx context.Context, in Input) ([]json.RawMessage, error)
}

// Input is what a [Compactor] shortens.
type Input struct {
	Dialect history.Dialect `json:"dialect"`
	// Messages runs from the first user message up to the newest model output.
	// Pleat puts the system prompt back before the result, and that output and
	// all that follows it after.
	Messages []json.RawMessage `json:"messages"`
	// TargetTokens is the size that the result should not exceed.
	TargetTokens int `json:"target_tokens"`
}

// HookTimeout is how long a fold waits for one hook.
const HookTimeout = 5 * time.Second

// Hooks are called around a fold. Either may be nil. One that fails, or takes
// longer than [HookTimeout], is logged and skipped.
type Hooks struct {
	// PreCompact is called when a fold is drafted.
	PreCompact func(context.Context, Proposal) (Advice, error)
	// PostCompact is called when a fold is adopted or fails.
	PostCompact func(context.Context, Event) error
}

// A Proposal describes a fold that is about to be made.
type Proposal struct {
	Trigger string `json:"trigger"` // "auto" or "manual"
	Route   string `json:"route"`
	Model   string `json:"model"`
	Tokens  int    `json:"tokens"`
	// Messages are those about to be folded or shortened, as the client sent them.
	Messages []json.RawMessage `json:"messages"`
}

// Advice is a hook's answer to a [Proposal].
type Advice struct {
	// Instructions are added to those of the summary.
	Instructions string `json:"instructions"`
	// Checkpoint is a reference that the boundary keeps and reports.
	Checkpoint string `json:"checkpoint"`
}
