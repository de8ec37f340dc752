package compaction

import (
	"math"
	"time"

	"github.com/pleat/pleat/history"
)

// A gauge turns Pleat's estimates into the provider's tokens. It passes through
// the provider's count of the last view.
type gauge struct {
	scale float64
	// The last estimate that the provider confirmed, and its count of it.
	estimated, counted int
}

func (g gauge) tokens(estimate int) int {
	return max(g.counted+int(math.Round(float64(estimate-g.estimated)*g.scale)), 1)
}

// estimate is the inverse of tokens.
func (g gauge) estimate(tokens int) int {
	return g.estimated + int(math.Floor(float64(tokens-g.counted)/g.scale))
}

// roughEstimate is estimate with the gauge rounded to a tenth. Replicas see
// different replies, and would otherwise disagree about when and how far to fold.
func (g gauge) roughEstimate(tokens int) int {
	ratio := float64(tokens) / float64(max(g.estimate(tokens), 1))
	return int(float64(tokens) * 10 / max(math.Round(ratio*10), 1))
}

const (
	// A count under this share of the estimate suggests silent truncation.
	lowestScale = 0.7
	// A count over this multiple, and a template's fixed cost, is more than one
	// prompt: providers add up the rounds of their own tools.
	highestScale = 3.0
	templateCost = 1000
)

// observe returns the gauge after the provider counted a view, and whether it believed the count.
func (g gauge) observe(estimate, counted int) (gauge, bool) {
	ratio := float64(counted) / float64(max(estimate, 1))
	grew := estimate - g.estimated
	stuck := ratio < 1 && g.counted > 0 && grew > 0 && counted-g.counted < grew/2 && counted < g.tokens(estimate)*49/50
	if ratio < lowestScale || stuck || float64(counted) > highestScale*float64(estimate)+templateCost {
		return g, false
	}
	switch {
	case estimate >= templateCost:
		g.scale = min(ratio, highestScale)
	case g.counted > 0 && grew >= templateCost/20:
		// A short prompt says more about the template than the tokenizer, but its growth does not.
		g.scale = min(max(float64(counted-g.counted)/float64(grew), lowestScale), highestScale)
	}
	g.estimated, g.counted = estimate, counted
	return g, true
}

// A lesson is what one tenant's traffic has taught about one model on one upstream.
type lesson struct {
	scale float64 // the gauge's, for new conversations
	// accepted is the largest prompt that the provider is known to take.
	accepted int
	// window comes from a refusal, and holds until expires.
	window  Window
	expires time.Time
	// bindsThinking reports that the model refused a signature after a fold.
	bindsThinking bool
}

// lessonLife bounds what a refusal teaches, since providers' limits change.
const lessonLife = time.Hour

func (e *Engine) lessonOf(scope [32]byte) lesson {
	l, ok := e.lessons.Get(scope)
	if !ok {
		return lesson{scale: 1}
	}
	if l.window.Tokens > 0 && time.Now().After(l.expires) {
		l.window = Window{}
	}
	return l
}

// learn updates the scope's lesson. Of concurrent updates one may be lost, and is learnt again.
func (t *Turn) learn(update func(*lesson)) {
	t.lesson = t.engine.lessonOf(t.Scope)
	update(&t.lesson)
	t.engine.lessons.Add(t.Scope, t.lesson, 128)
}

// Accepted ends the turn with the provider taking the view. Call observe with
// the provider's count of the view, or 0, when the reply has told it. observe
// holds nothing of the request, so a long stream does not keep that in memory.
func (t *Turn) Accepted() (observe func(counted int)) {
	if t.recovery.guessed { // only now, so that an error which no fold cures teaches nothing
		t.learn(func(l *lesson) {
			l.window, l.expires = Window{Tokens: t.recovery.limit}, time.Now().Add(lessonLife)
		})
	}
	sent := t.view.total
	if t.Policy.Shadow {
		sent = t.whole
	}
	rest := &Turn{Job: Job{Scope: t.Scope}, engine: t.engine, seed: t.seed, trail: t.trail, position: min(t.position, 0)}
	if t.position >= 0 {
		rest.items = []*history.Item{t.items[t.position]}
	}
	return func(counted int) { rest.observe(sent, counted) }
}

func (t *Turn) observe(sent, counted int) {
	g, believed := t.trail.gauge.observe(sent, counted)
	if believed && t.position >= 0 {
		// Another request may have moved the trail on since this one left it.
		if current, ok := t.engine.trails.Get(t.place()); ok {
			t.trail = current
		}
		t.trail.gauge = g
		t.saveTrail()
	}
	t.learn(func(l *lesson) {
		if l.accepted = max(l.accepted, g.tokens(sent)); believed {
			l.scale = g.scale
		}
	})
}
