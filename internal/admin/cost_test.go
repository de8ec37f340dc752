package admin

import (
	"math"
	"testing"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/models"
	"github.com/pleat/pleat/internal/reply"
	"github.com/pleat/pleat/internal/telemetry"
)

func TestCostOfATurn(t *testing.T) {
	// At these prices a cached token costs $1, a fresh one $10 and a written one $12.
	model := models.Model{Window: 5000, Price: models.Price{Input: 10e6, CacheRead: 1e6, CacheWrite: 12e6}}
	turn := func(before, after int, boundary string, read, written int) telemetry.Request {
		return telemetry.Request{
			TokensBefore: before, TokensAfter: after, Boundary: boundary,
			Usage: reply.Usage{Input: after, CacheRead: read, CacheWrite: written},
		}
	}
	with := func(r telemetry.Request, edit func(*telemetry.Request)) telemetry.Request {
		edit(&r)
		return r
	}
	first, warm, cold := turn(900, 900, "", 0, 900), turn(1000, 1000, "", 900, 100), turn(1000, 1000, "", 0, 0)
	folded := turn(1100, 400, "b", 0, 400)

	for name, c := range map[string]struct {
		turns         []telemetry.Request // the last is priced
		with, without float64
	}{
		"an untouched turn costs the same": {[]telemetry.Request{first, warm}, 900 + 1200, 900 + 1200},
		"a fold pays for the broken cache": {[]telemetry.Request{first, warm, folded}, 4800, 1000 + 1200},
		"later turns save only cache reads": {
			[]telemetry.Request{first, warm, folded, turn(1200, 500, "b", 400, 100)}, 400 + 1200, 1100 + 1200,
		},
		"with no cache, a fold saves the full price": {[]telemetry.Request{first, cold, turn(1100, 400, "b", 0, 0)}, 4000, 11000},
		"an expired cache would have expired too":    {[]telemetry.Request{first, warm, folded, turn(1200, 500, "b", 0, 500)}, 6000, 14400},
		"an unseen history is taken to be cached":    {[]telemetry.Request{folded}, 4800, 1100},
		"a restart is not a fold": {
			[]telemetry.Request{with(turn(1200, 500, "b", 400, 100), func(r *telemetry.Request) { r.Reused = true })}, 400 + 1200, 1100 + 1200,
		},
		"nothing is saved past the window": {[]telemetry.Request{first, cold, turn(90000, 400, "b", 0, 0)}, 4000, 50000},
		"the provider's count sets the scale": {
			[]telemetry.Request{first, cold, with(turn(1100, 400, "b", 0, 0), func(r *telemetry.Request) { r.Usage.Input = 800 })}, 8000, 22000,
		},
		"shadow saves nothing": {
			[]telemetry.Request{first, with(warm, func(r *telemetry.Request) { r.Shadow, r.TokensAfter = true, 300 })}, 2100, 2100,
		},
	} {
		var m meter
		var got cost
		for _, r := range c.turns {
			got = m.price(&r, model)
		}
		if math.Abs(got.Input-c.with) > 1e-6 || math.Abs(got.Without-c.without) > 1e-6 || got.Priced != 1 {
			t.Errorf("%s: got %+v, want %v with and %v without", name, got, c.with, c.without)
		}
	}
}

func TestNothingIsPricedWithoutUsageAndAPrice(t *testing.T) {
	var m meter
	r := &telemetry.Request{TokensBefore: 900, TokensAfter: 100}
	noUsage := m.price(r, models.Model{Price: models.Price{Input: 1}})
	r.Usage.Input = 100
	if noPrice, want := m.price(r, models.Model{}), (cost{Unpriced: 1}); noUsage != want || noPrice != want {
		t.Errorf("got %+v and %+v, want %+v", noUsage, noPrice, want)
	}
}

func TestSummariesArePricedAtTheirOwnModel(t *testing.T) {
	mini, _ := models.Lookup("gpt-5-mini")
	usage := compaction.Usage{InputTokens: 2e6, OutputTokens: 1e6}
	if got, want := summaryCost("gpt-5-mini", usage).Net(), 2*mini.Price.Input+mini.Price.Output; want == 0 || math.Abs(got-want) > 1e-9 {
		t.Errorf("net cost = %v, want %v", got, want)
	}
	if got := summaryCost("home-made", usage); got != (cost{UnpricedSummaries: 1}) {
		t.Errorf("an unknown model costs %+v", got)
	}
}

func TestRoutesPayForEverySummaryOnce(t *testing.T) {
	l, f := newLedger(false), foldOf("c1", "b1", "")
	f.SummaryModel, f.Usage = "gpt-5", compaction.Usage{InputTokens: 1000}
	call := &telemetry.Summary{Route: f.Route, Model: f.SummaryModel, Usage: f.Usage}
	l.Summary(call)
	l.Fold(f)
	l.Summary(call) // for a draft that is never adopted
	o, one := l.overview(1), summaryCost(call.Model, call.Usage).Summaries
	if route, conversation := o.All.Cost.Summaries, o.Conversations[0].Totals.Cost.Summaries; one == 0 || route != 2*one || conversation != one {
		t.Errorf("at $%v a call, the route paid $%v and the conversation $%v", one, route, conversation)
	}
}
