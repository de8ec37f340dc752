package replay

import (
	"cmp"
	"math"
	"sync"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/models"
	"github.com/pleat/pleat/internal/reply"
	"github.com/pleat/pleat/internal/telemetry"
)

// A ledger adds up one run, from what the provider received and what the proxy reported.
type ledger struct {
	mu     sync.Mutex
	result Result
	err    error
}

// assumedPrice stands in for a model that the table has no price for. Its
// proportions are the usual ones.
var assumedPrice = models.Price{Input: 1, Output: 5, CacheRead: 0.1, CacheWrite: 1}

// bill returns the dollars that a call cost, and notes if that is a guess.
func (r *Result) bill(model string, u reply.Usage) float64 {
	known, _ := models.Lookup(model)
	price := known.Price
	if price.Input == 0 {
		price, r.AssumedPrices = assumedPrice, true
	}
	return (float64(u.Input-u.CacheRead-u.CacheWrite)*price.Input + float64(u.CacheRead)*price.CacheRead +
		float64(u.CacheWrite)*price.CacheWrite + float64(u.Output)*price.Output) / 1e6
}

func (l *ledger) addTurn(model string, u reply.Usage, valuesLost int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := &l.result
	r.Sent = append(r.Sent, u.Input)
	r.PeakTokens = max(r.PeakTokens, u.Input)
	r.InputTokens += u.Input
	r.CachedTokens += u.CacheRead
	r.Dollars += r.bill(model, u)
	r.ValuesLost += valuesLost
}

func (l *ledger) addSummary(model string, u reply.Usage) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.result.SummaryCalls++
	l.result.SummaryDollars += l.result.bill(model, u)
	l.result.longestSummary = max(l.result.longestSummary, u.Output)
}

func (l *ledger) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = cmp.Or(l.err, err)
}

// endTurn closes turn i, and returns the error that ends the run, if there is one.
func (l *ledger) endTurn(i int) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.result.Sent) == i { // The proxy answered in the provider's place.
		l.result.Sent = append(l.result.Sent, 0)
		l.result.Refused++
	}
	return l.err
}

func (l *ledger) total() Result {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.result
	// Summary calls run in parallel, and the order of a sum shows in its last digits.
	r.SummaryDollars = round(r.SummaryDollars)
	r.Dollars = round(r.Dollars + r.SummaryDollars)
	r.CachedShare = round(float64(r.CachedTokens) / float64(max(r.InputTokens, 1)))
	return r
}

func round(x float64) float64 { return math.Round(x*1e6) / 1e6 }

func (l *ledger) Request(r *telemetry.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.result.Limit = cmp.Or(r.Limit, l.result.Limit)
}

func (l *ledger) Fold(f *telemetry.Fold) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f.Result != compaction.Failed {
		l.result.Folds++
	}
	if f.Result == compaction.Degraded {
		l.result.Fallbacks++
	}
}

// StoreError has nothing to note: the store is in memory.
func (*ledger) StoreError(string) {}
