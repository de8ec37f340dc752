package admin

import (
	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/models"
	"github.com/pleat/pleat/internal/telemetry"
)

// perMillion turns a price into dollars per token.
const perMillion = 1e-6

// A cost compares, in dollars at list prices, what input cost with what it would
// have cost without Pleat. Replies are left out: they cost the same either way.
type cost struct {
	Input, Summaries, Without float64
	// Priced counts the requests in these sums. The Unpriced ones, and summary
	// calls, had no usage in their reply or a model with no known price.
	Priced, Unpriced, UnpricedSummaries int
}

// With is the whole cost with Pleat.
func (c cost) With() float64 { return c.Input + c.Summaries }

// Net is negative if Pleat lowered the bill.
func (c cost) Net() float64 { return c.With() - c.Without }

func (c *cost) add(d cost) {
	c.Input += d.Input
	c.Summaries += d.Summaries
	c.Without += d.Without
	c.Priced += d.Priced
	c.Unpriced += d.Unpriced
	c.UnpricedSummaries += d.UnpricedSummaries
}

// summaryCost prices summary calls, with no discount for caching.
func summaryCost(model string, u compaction.Usage) cost {
	if u == (compaction.Usage{}) {
		return cost{}
	}
	m, _ := models.Lookup(telemetry.Label(model))
	if m.Price.Input == 0 {
		return cost{UnpricedSummaries: 1}
	}
	in, out := float64(max(u.InputTokens, 0)), float64(max(u.OutputTokens, 0))
	return cost{Summaries: (in*m.Price.Input + out*m.Price.Output) * perMillion}
}

// A meter prices the turns of one conversation. It follows the provider's prompt
// cache from turn to turn, since a fold breaks a cache that would have held
// without Pleat. Where it cannot tell, it assumes that the cache would have
// held, which counts against Pleat. The zero value has seen no turn.
type meter struct {
	boundary string
	received int  // the previous turn's tokens, by Pleat's count
	input    int  // the previous turn's tokens, by the provider's
	cold     bool // the cache missed when Pleat had changed nothing
}

// price returns the cost of r, a turn that model m answered.
func (t *meter) price(r *telemetry.Request, m models.Model) cost {
	u := r.Usage
	if u.Input <= 0 || m.Price.Input == 0 {
		return cost{Unpriced: 1}
	}
	last := *t
	refolded := !r.Shadow && r.Boundary != last.boundary
	*t = meter{boundary: r.Boundary, received: r.TokensBefore, input: u.Input, cold: last.cold}
	if !refolded && last.input > 0 {
		t.cold = u.CacheRead < min(last.input, u.Input)/2
	}

	read := min(max(u.CacheRead, 0), u.Input)
	written := min(max(u.CacheWrite, 0), u.Input-read)
	missed := float64(u.Input - read)
	missPrice := m.Price.Input
	if written > 0 {
		missPrice += (m.Price.CacheWrite - m.Price.Input) * float64(written) / missed
	}
	with := float64(read)*m.Price.CacheRead + missed*missPrice

	without := with
	if r.TokensSent() != r.TokensBefore {
		// No saving is claimed on tokens that the model could not have taken.
		scale := float64(u.Input) / float64(max(r.TokensSent(), 1))
		whole := min(float64(r.TokensBefore)*scale, float64(max(m.Window, u.Input)))
		switch {
		case t.cold:
			missed = max(whole-float64(read), 0)
		case refolded && last.input > 0:
			missed = min(missed, float64(max(r.TokensBefore-last.received, 0))*scale)
		case refolded && !r.Reused:
			missed = 0
		}
		missed = min(missed, whole)
		without = (whole-missed)*m.Price.CacheRead + missed*missPrice
	}
	return cost{Input: with * perMillion, Without: without * perMillion, Priced: 1}
}
