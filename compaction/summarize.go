package compaction

import (
	"context"
	"errors"
	"strings"
	"time"
)

const defaultWait = time.Minute

// Summarize folds the oldest groups, and has a model write what stands for them.
type Summarize struct {
	// Model writes the summaries. If empty, the request's model does.
	Model string `yaml:"model" json:"model,omitempty"`
	// Instructions are added to the prompt; Prompt replaces the built-in one.
	Instructions string `yaml:"instructions" json:"instructions,omitempty"`
	Prompt       string `yaml:"prompt" json:"prompt,omitempty"`
	// IncludeFiles adds the files read and changed to the digest.
	IncludeFiles bool `yaml:"include_files" json:"include_files,omitempty"`
	// MaxTokens caps a summary call's output. If zero, it follows from the limit.
	MaxTokens int `yaml:"max_tokens" json:"max_tokens,omitempty"`
	// Wait is the longest that one request waits for summaries, in all.
	Wait time.Duration `yaml:"wait" json:"-"`
	// Upstream and APIKey send the calls elsewhere than the request goes.
	Upstream string `yaml:"upstream" json:"-"`
	APIKey   string `yaml:"api_key" json:"-"`
}

// NewSummarize returns the step with its defaults.
func NewSummarize() *Summarize { return &Summarize{Wait: defaultWait} }

// Name implements [Step].
func (*Summarize) Name() string { return "summarize" }

func (*Summarize) callsOut() {}

var (
	errBackingOff = errors.New("waiting to try again after a failure")
	errTooSlow    = errors.New("no summary came within the wait")
)

func (s *Summarize) apply(ctx context.Context, f *fold) error {
	length := f.summaryLength(s)
	// A summary builds on the last, so that one's size is the best guess at its own.
	reserve := max(length*3/4-f.Counter.Text(f.next.Summary.Text), 0)
	base := f.next.Summary
	due := f.manual != nil || f.after.total > f.budget.target
	switch moved := due && f.foldToTarget(reserve); {
	case f.background && f.gain()-reserve < f.budget.worthwhile(f.view):
		return errNothingToDo
	case moved:
	case f.manual == nil || f.next.Cut == 0:
		return errNothingToDo
	case base.Through >= f.next.Cut: // asked again, perhaps with other instructions
		base = f.next.Prior
	}
	if back, _ := f.engine.setbacks.Get(f.trail.label); f.manual == nil && time.Now().Before(back.retry) {
		return errBackingOff
	}
	text, err := f.summarize(ctx, s, base, length)
	if err != nil {
		return err
	}
	f.next.Prior, f.next.Summary = base, summary{text, f.next.Cut}
	return nil
}

// summaryLength returns the tokens that a summary should stay within.
func (f *fold) summaryLength(s *Summarize) int {
	if s.MaxTokens > 0 {
		return s.MaxTokens * 2 / 3
	}
	return f.budget.allowances().summary
}

// summarize has all that is folded after base summarized. The work outlives
// the request, so that what it pays for is cached even if the caller leaves.
func (f *fold) summarize(ctx context.Context, s *Summarize, base summary, length int) (string, error) {
	if f.Policy.Shadow {
		return "(shadow)" + strings.Repeat(" word", length*3/4), nil
	}
	model := ""
	if f.manual != nil {
		model = f.manual.Model
	}
	instructions := joinInstructions(s.Instructions, f.advise(ctx, f.losing).Instructions, f.Instructions)
	job := f.newSummaryJob(s, f.Host.Writer(s, model), instructions, length)
	blocks := f.transcript(max(f.Request.Index(base.Through), f.head), min(f.cutIndex(&f.next), f.position+1), job.pieceSize())

	type result struct {
		text string
		err  error
	}
	done := make(chan result, 1)
	f.engine.spawn(ctx, func(ctx context.Context) {
		text, err := job.run(ctx, base.Text, blocks)
		if !errors.Is(err, ErrBusy) {
			job.engine.backOff(job.conversation, err)
		}
		done <- result{text, err}
	})
	waiting := ctx
	if !f.background && f.manual == nil {
		var cancel context.CancelFunc
		waiting, cancel = f.patience(ctx, s.Wait)
		defer cancel()
	}
	select {
	case r := <-done:
		if f.outcome.SummaryModel = job.writer.Model; job.writer.StandIn {
			f.outcome.Reasons = union(f.outcome.Reasons, "summary_by_own_model")
		}
		f.outcome.Usage.InputTokens += int(job.inputTokens.Load())
		f.outcome.Usage.OutputTokens += int(job.outputTokens.Load())
		return r.text, r.err
	case <-waiting.Done():
		return "", errors.Join(errTooSlow, ctx.Err())
	}
}

// backOff doubles a conversation's pause after each failure, and ends it on success.
func (e *Engine) backOff(conversation string, err error) {
	const first, longest = time.Second, 2 * time.Minute
	e.updateSetback(conversation, func(s *setback) {
		if err == nil {
			s.failures, s.retry = 0, time.Time{}
		} else {
			s.failures, s.retry = s.failures+1, time.Now().Add(min(first<<min(s.failures, 8), longest))
		}
	})
}
