package compaction

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/pleat/pleat/internal/digest"
	"github.com/pleat/pleat/internal/store"
)

// A Writer is a model that writes summaries.
type Writer struct {
	Model string
	// Own reports that it is the request's own model on the request's own upstream.
	Own bool
	// StandIn reports that it writes in place of the model that the policy names.
	StandIn   bool
	Window    Window
	MaxOutput int // 0 if unknown
	// Admit takes one of the bounded places for summaries in flight, or returns [ErrBusy].
	Admit func(context.Context) (release func(), err error)
	// Complete returns the model's whole answer. A reply that was cut off or
	// calls a tool is an error; one refused for length is [ErrPromptTooLong].
	Complete func(ctx context.Context, system, user string, maxTokens int) (string, Usage, error)
}

var (
	// ErrBusy means that too many summaries are in flight.
	ErrBusy = errors.New("too many summaries are being written")
	// ErrPromptTooLong means that the summary model refused a call for its length.
	ErrPromptTooLong = errors.New("the summary model refused the prompt as too long")
)

const (
	parallelCalls = 4
	// thinkingRoom is added to the output cap, which reasoning models spend on thinking too.
	thinkingRoom = 6000
)

// A summaryJob writes one summary. It holds nothing of the request's body.
type summaryJob struct {
	engine       *Engine
	seed         [32]byte
	conversation string
	writer       Writer
	count        func(string) int
	scale        float64
	system       string
	// The opening and the latest request, which every call sees.
	task, latest string
	length       int // the tokens asked for
	maxTokens    int
	// input is the most estimated tokens that one call takes.
	input int

	inputTokens, outputTokens atomic.Int64
}

func (f *fold) newSummaryJob(s *Summarize, w Writer, instructions string, length int) *summaryJob {
	j := &summaryJob{
		engine: f.engine, seed: f.seed, conversation: f.trail.label, writer: w, count: f.Counter.Text, scale: f.trail.gauge.scale,
		system: systemPrompt(s.Prompt, instructions), length: length, maxTokens: s.MaxTokens,
	}
	if j.maxTokens == 0 {
		j.maxTokens = least(2*length+thinkingRoom, w.MaxOutput)
	}
	if w.Own {
		j.writer.Window = cmp.Or(f.lesson.window, f.Window)
	}
	const unknownWindow = 100_000
	input := f.budget.limit
	if window := j.writer.Window; window.Tokens > 0 {
		input = min(input, int(float64(least(window.Tokens-min(2*length, window.Tokens/2), window.MaxInput))/j.scale))
	} else if input == unlimited || !w.Own {
		input = min(input, unknownWindow)
	}
	j.input = input * 9 / 10
	size := min(j.input/10, 2000) * bytesPerToken / 2
	j.task, j.latest = f.task(size), f.latestRequest(size/2)
	return j
}

// pieceSize is a size in bytes that is sure to fit a call several times over.
func (j *summaryJob) pieceSize() int { return max(j.input/4, 256) }

func (j *summaryJob) run(ctx context.Context, previous string, blocks []block) (string, error) {
	release, err := j.writer.Admit(ctx)
	if err != nil {
		return "", err
	}
	defer release()
	for attempt := 1; ; attempt++ {
		text, err := j.write(ctx, previous, blocks)
		if !errors.Is(err, ErrPromptTooLong) || attempt == 3 {
			return text, err
		}
		j.input /= 2
	}
}

// write summarizes blocks in one call if they fit. If not, it summarizes them in parts, and then the parts.
func (j *summaryJob) write(ctx context.Context, previous string, blocks []block) (string, error) {
	const framing = 160
	room := j.input - j.count(j.system) - j.count(j.task) - j.count(j.latest) - framing
	previous = j.clip(previous, room/3)
	if room -= j.count(previous); room < framing {
		return "", errors.New("the limit leaves no room for a summary call")
	}
	for {
		chunks := j.split(blocks, room)
		if len(chunks) == 1 {
			return j.call(ctx, userPrompt(j.task, j.latest, previous, chunks[0], "", j.length))
		}
		blocks = make([]block, len(chunks))
		var calls errgroup.Group
		calls.SetLimit(parallelCalls)
		var failed atomic.Bool
		for n, chunk := range chunks {
			calls.Go(func() error {
				if failed.Load() {
					return nil
				}
				part := fmt.Sprintf("part %d of %d", n+1, len(chunks))
				text, err := j.call(ctx, userPrompt(j.task, j.latest, "", chunk, part, j.length))
				if err != nil {
					failed.Store(true)
				}
				// At under half a call each, every round of merging has fewer parts.
				text = digest.Fence("notes", `covers="`+part+`"`, j.clip(text, room/2-framing/4))
				blocks[n] = block{text, min(j.count(text), room/2)}
				return err
			})
		}
		if err := calls.Wait(); err != nil {
			return "", err
		}
	}
}

// split joins blocks into the fewest chunks that each fit room.
func (j *summaryJob) split(blocks []block, room int) []string {
	chunks := []string{}
	var chunk []string
	used := 0
	for _, b := range blocks {
		if b.tokens > room {
			b = block{j.clip(b.text, room), room}
		}
		if used += b.tokens; used > room {
			chunks, chunk, used = append(chunks, strings.Join(chunk, "\n")), nil, b.tokens
		}
		chunk = append(chunk, b.text)
	}
	return append(chunks, strings.Join(chunk, "\n"))
}

func (j *summaryJob) clip(text string, tokens int) string {
	for range 4 {
		if n := j.count(text); n > tokens {
			text = digest.Abridge(text, len(text)*max(tokens, 0)/n*9/10)
		}
	}
	return text
}

// call returns the model's answer to one prompt. It is cached under all that the
// model saw, and asked for once however many requests and replicas want it.
func (j *summaryJob) call(ctx context.Context, user string) (string, error) {
	s := j.engine.store
	key := sha256.Sum256(fmt.Appendf(j.seed[:], "summary %q %q %d %s", j.writer.Model, j.system, j.maxTokens, user))
	var cached []byte
	var release func()
	lookUp := func() bool {
		records, _ := s.Get(ctx, []store.Fingerprint{key})
		cached = records[0]
		return cached != nil
	}
	err := poll(ctx, func() (leased bool) {
		if lookUp() {
			return true
		}
		release, leased = s.Lease(ctx, sha256.Sum256(key[:]))
		return leased
	})
	if err != nil || cached != nil {
		return string(cached), err
	}
	defer release()
	if lookUp() { // the last holder finished just before the lease was taken
		return string(cached), nil
	}
	text, err := j.ask(ctx, user)
	if err != nil {
		return "", err
	}
	return string(s.Swap(ctx, key, nil, []byte(text))), nil
}

var (
	inlineThinking = regexp.MustCompile(`(?s)^\s*<think(?:ing)?>.*?</think(?:ing)?>`)
	// toolMarkup is how models of several families start a tool call in plain text.
	toolMarkup = regexp.MustCompile(`(?m)^\s*(?:<[|｜]?(?:\w+:)?(?:tool[_▁]?(?:call|use|code)|function[_=]|invoke|python_tag|DSML|pleat-call)|\[TOOL_CALLS?\])|\A\s*\{\s*"(?:name|tool|tool_calls|function)"\s*:`)
)

func (j *summaryJob) ask(ctx context.Context, user string) (string, error) {
	maxTokens := j.maxTokens
	if window := j.writer.Window.Tokens; window > 0 {
		prompt := int(float64(j.count(j.system)+j.count(user)) * j.scale * 1.05)
		maxTokens = min(maxTokens, max(window-prompt-32, j.length))
	}
	text, usage, err := j.writer.Complete(ctx, j.system, user, maxTokens)
	j.inputTokens.Add(int64(usage.InputTokens))
	j.outputTokens.Add(int64(usage.OutputTokens))
	switch text = strings.TrimSpace(inlineThinking.ReplaceAllString(text, "")); {
	case err != nil:
		return "", err
	case text == "":
		return "", errors.New("the summary is empty")
	case toolMarkup.MatchString(text):
		return "", errors.New("the model answered with a tool call, not a summary")
	}
	return text, nil
}
