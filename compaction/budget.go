package compaction

import "math"

// A budget holds a request's thresholds, in estimated tokens.
type budget struct {
	limit, trigger, target int
	// room is what the head and the tools leave under the limit.
	room int
}

// unlimited stands in for the limit of a model whose window is unknown.
const unlimited = 1 << 30

// input returns the most prompt tokens that the window takes with an output cap, or 0.
func (w Window) input(maxOutput int) int {
	tokens := w.Tokens
	// A cap that fills the window is the provider's to refuse: no fold can help.
	if w.CountsOutput && maxOutput < tokens {
		tokens -= maxOutput
	}
	return least(tokens, w.MaxInput)
}

// least returns the smallest limit, where 0 stands for none.
func least(limits ...int) (smallest int) {
	for _, limit := range limits {
		if limit > 0 && (smallest == 0 || limit < smallest) {
			smallest = limit
		}
	}
	return smallest
}

// limit returns the most input tokens to send, or 0 if that is unknown.
func (t *Turn) limit() int {
	output := t.Request.MaxOutput
	return least(t.Policy.Limit, t.Window.input(output), t.lesson.window.input(output), t.recovery.limit)
}

func (t *Turn) budget(v view) budget {
	g := t.trail.gauge
	b, planned := budget{limit: unlimited}, unlimited
	if limit := t.limit(); limit > 0 {
		b.limit, planned = g.estimate(limit), g.roughEstimate(limit)
	}
	b.room = max(planned-v.fixed, 0)
	level := func(th Threshold) int {
		if th <= 1 {
			return min(v.fixed+int(float64(th)*float64(b.room)), b.limit)
		}
		return min(g.roughEstimate(int(th)), b.limit)
	}
	b.trigger, b.target = level(t.Policy.Trigger), level(t.Policy.Target)
	if t.Policy.Trigger > 1 && !t.Policy.Always {
		// A trigger in tokens may lie far under the limit. The fold is then
		// planned for the room of which that trigger is the usual share.
		b.room = min(b.room, max(b.trigger-v.fixed, 0)*4/3)
		if b.target = level(t.Policy.Target); b.target >= b.trigger {
			b.target = v.fixed + b.room*2/5
		}
	}
	return b
}

// worthwhile is the least that a fold must free, since each one costs the prompt cache.
func (b budget) worthwhile(v view) int { return min(b.limit, v.fixed+b.room) / 10 }

// allowances are the most tokens that each part of a digest, and each recall, may take.
type allowances struct{ summary, instructions, values, files, recall int }

// allowances are shares of a small room. In a large one they level off, as
// more of each would add little.
func (b budget) allowances() allowances {
	part := func(share float64, most int) int {
		n := share * float64(b.room)
		return int(n / math.Hypot(1, n/float64(most)))
	}
	return allowances{
		summary:      max(part(0.07, 4000), 100),
		instructions: part(0.035, 8000),
		values:       part(0.115, 12000),
		files:        part(0.02, 2000),
		recall:       min(b.room/5, 2400),
	}
}
