package compaction

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/digest"
)

// A Counter estimates tokens for one model.
type Counter interface {
	history.Counter
	// Preamble counts all of a request that is not in its list of messages.
	Preamble(*history.Request) int
	Text(string) int
}

// A Window is what is known of a model's context.
type Window struct {
	Tokens int // 0 if unknown
	// MaxInput is a separate cap on the prompt, or 0.
	MaxInput int
	// CountsOutput reports that the prompt and the output cap must fit Tokens together.
	CountsOutput bool
}

// A Job is one request, and all that the engine needs to know about it.
type Job struct {
	Request *history.Request
	Policy  *Policy
	Route   string
	// Scope is a hash of the tenant, the upstream and the model. Nothing that
	// is stored or learnt in one scope is seen in another.
	Scope   [32]byte
	Counter Counter
	Window  Window
	// BindsThinking reports that the model refuses reasoning whose prefix changed.
	BindsThinking bool
	// Instructions are added to those of a summary that this request starts.
	Instructions string
	Host         Host
}

// A Host does for a [Job] what takes more than the engine has.
type Host interface {
	// Hold keeps the request's body valid until release is called.
	Hold() (release func())
	// Writer returns the model that writes a step's summaries. model overrides the step's.
	Writer(step *Summarize, model string) Writer
}

// A TooLongError reports a request that no fold can bring under the configured limit.
type TooLongError struct{ Tokens, Limit int }

func (e *TooLongError) Error() string {
	return fmt.Sprintf("the parts that cannot be shortened have %d tokens, over the limit of %d", e.Tokens, e.Limit)
}

// A Turn follows one request from arrival to reply. It is for one goroutine at a time.
type Turn struct {
	Job
	engine *Engine
	items  []*history.Item
	seed   [32]byte // the scope and the policy's steps

	head int // the index of the first message after the head
	// position is the index of the last model output, where boundaries are
	// filed. It passes over a prefill, which the next request will not repeat,
	// and is negative if there is no output after the head.
	position int

	trail    trail
	seen     bool      // an earlier request of this conversation came here
	boundary *boundary // in force, or nil
	filed    []byte    // the record at this position, if any
	lesson   lesson

	counts   []int32 // per message; nil until counted
	preamble int
	whole    int // the estimate of the request as received
	view     view
	ledger   *digest.Ledger // made by the first fold that needs it

	recovery recovery
	waitEnds time.Time // when this request stops waiting for summaries
	folded   bool
	stalled  bool
	degraded []string
}

// Begin finds the newest boundary that matches the request.
func (e *Engine) Begin(ctx context.Context, job Job) *Turn {
	t := &Turn{Job: job, engine: e, items: job.Request.Items}
	identity := e.identity(job.Policy)
	t.seed = sha256.Sum256(slices.Concat(job.Scope[:], identity[:], []byte(job.Request.Dialect)))
	t.lesson = e.lessonOf(job.Scope)
	t.trail.gauge = gauge{scale: t.lesson.scale}
	t.head, t.position = headEnd(t.items), -1
	for i := range t.outputs(0) {
		if t.position = i; !isPrefill(t.Request, i) {
			break
		}
	}
	if t.position >= 0 {
		t.locate(ctx)
	}
	return t
}

// Fit makes the view fit, as the policy asks. Over the trigger it drafts a fold
// in the background, or adopts one; over the limit it folds at once. It returns
// a [*TooLongError], [ErrBusy] or the context's error if the request cannot go.
func (t *Turn) Fit(ctx context.Context) error {
	if !t.Policy.Auto || t.plainlyFits() {
		return nil
	}
	t.Count()
	if t.position >= 0 {
		if err := t.foldAsNeeded(ctx); err != nil {
			return err
		}
	}
	if size := t.trail.gauge.tokens(t.view.total); t.Policy.Limit > 0 && size > t.Policy.Limit && !t.Policy.Shadow {
		return &TooLongError{size, t.Policy.Limit}
	}
	return nil
}

// plainlyFits reports that a new history is so far under the limit, even at a
// token for every byte, that counting can wait until it has been forwarded.
func (t *Turn) plainlyFits() bool {
	const worthDeferring = 32 << 10
	return t.boundary == nil && t.Request.NewBytes >= worthDeferring && t.plainlyUnderTrigger()
}

func (t *Turn) plainlyUnderTrigger() bool {
	b, size := t.budget(view{}), len(t.Request.Body)
	return !t.Policy.Always && size < min(b.trigger, b.limit/5*3) && !slices.ContainsFunc(t.items, func(it *history.Item) bool { return it.Media })
}

// Counted reports whether [Turn.Count] has run. It may run while the upstream works.
func (t *Turn) Counted() bool { return t.counts != nil }

// Count counts the request and its view, unless that is done.
func (t *Turn) Count() {
	if t.Counted() {
		return
	}
	t.counts, t.preamble = t.Request.Tokens(t.Counter), t.Counter.Preamble(t.Request)
	t.whole = t.preamble
	for _, n := range t.counts {
		t.whole += int(n)
	}
	t.view = t.build(t.plan())
}

// Body returns the body to forward, in pieces, or nil if it is the client's own.
func (t *Turn) Body() [][]byte {
	if t.boundary == nil {
		return nil
	}
	if t.Count(); !t.view.changed {
		return nil
	}
	return t.Request.Render(t.view.entries)
}

// A Report says what was done to a request.
type Report struct {
	Conversation                  string
	TokensBefore, TokensAfter     int
	MessagesBefore, MessagesAfter int
	Limit                         int // 0 if unknown
	Boundary                      string
	// Folded reports that this request made or adopted its boundary.
	Folded  bool
	Stalled bool
	// Degraded lists the fallbacks that the view owes something to.
	Degraded []string
}

// Report describes the view as it stands.
func (t *Turn) Report() Report {
	t.Count()
	r := Report{
		Conversation: t.trail.label, Limit: t.limit(), Folded: t.folded, Stalled: t.stalled, Degraded: t.degraded,
		TokensBefore: t.trail.gauge.tokens(t.whole), TokensAfter: t.trail.gauge.tokens(t.view.total),
		MessagesBefore: len(t.items), MessagesAfter: len(t.items),
	}
	if t.view.changed {
		r.MessagesAfter = len(t.view.entries)
	}
	if t.boundary != nil {
		r.Boundary = t.boundary.ID
	}
	return r
}

func (t *Turn) degrade(reasons ...string) { t.degraded = union(t.degraded, reasons...) }

func union(set []string, more ...string) []string {
	for _, s := range more {
		if !slices.Contains(set, s) {
			set = append(slices.Clip(set), s)
		}
	}
	return set
}
