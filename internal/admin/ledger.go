package admin

import (
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
	"unsafe"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/pleat/pleat/internal/models"
	"github.com/pleat/pleat/internal/telemetry"
)

// What the ledger keeps. Past these it forgets the oldest; totals go on counting.
const (
	maxConversations = 1000
	maxBytes         = 32 << 20 // of all conversations' turns and folds
	maxTurns         = 500      // of one conversation
	maxFolds         = 20       // of one conversation
)

// A ledger is the [telemetry.Observer] that remembers recent traffic for the dashboard.
type ledger struct {
	showContent bool
	since       time.Time

	mu            sync.Mutex
	version       uint64             // counts changes
	routes        map[string]*totals // as many as configs have named
	conversations *simplelru.LRU[string, *conversation]
	bytes         int
	storeErrors   int
}

// A headline is what the list shows of a conversation.
type headline struct {
	ID, Route, Model string
	Seen             time.Time
	Latest           turn
	Totals           totals
}

type conversation struct {
	headline
	Turns []turn
	Folds []*fold // each is immutable once listed

	meter    meter
	boundary string // of the latest turn
	bytes    int
}

// A turn is one request of a conversation.
type turn struct {
	Number                int
	Received, Sent, Limit int // in shadow, Sent is what would have been
	Input, Cached         int
	Status                int
	// Adopted is the id of the boundary that came into force at this turn, if one did.
	Adopted          string
	Degraded, Bypass string
	Stalled, Shadow  bool
}

func newLedger(showContent bool) *ledger {
	l := &ledger{showContent: showContent, since: time.Now(), routes: map[string]*totals{}}
	// It fails only for a size below one.
	l.conversations, _ = simplelru.NewLRU(maxConversations, func(_ string, c *conversation) { l.bytes -= c.bytes })
	return l
}

func (l *ledger) Request(r *telemetry.Request) {
	delta, name := requestTotals(r), telemetry.Label(r.Model)
	isTurn := r.IsTurn()
	answered := isTurn && r.Status < http.StatusMultipleChoices
	var model models.Model
	if answered {
		model, _ = models.Lookup(name)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	var c *conversation
	meter := new(meter)
	if r.Conversation != "" && (isTurn || l.conversations.Contains(r.Conversation)) {
		c = l.touch(r.Conversation, r.Route, name)
		meter = &c.meter
		if isTurn {
			c.addTurn(r, &delta)
		}
	}
	if answered {
		delta.Cost = meter.price(r, model)
	}
	l.record(r.Route, c, &delta)
}

func (l *ledger) Fold(f *telemetry.Fold) {
	delta, record := foldTotals(&f.Event), newFold(f, l.showContent)
	summaries := summaryCost(f.SummaryModel, f.Usage)

	l.mu.Lock()
	defer l.mu.Unlock()
	var c *conversation
	if f.Conversation != "" {
		c = l.touch(f.Conversation, f.Route, telemetry.Label(f.Model))
		c.addFold(record)
		c.Totals.Cost.add(summaries) // The route was charged as each call ended.
	}
	l.record(f.Route, c, &delta)
}

func (l *ledger) Summary(s *telemetry.Summary) {
	delta := totals{Cost: summaryCost(s.Model, s.Usage)}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.record(s.Route, nil, &delta)
}

func (l *ledger) StoreError(string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.storeErrors++
	l.version++
}

// touch returns a conversation, new if need be, and makes it the most recent.
func (l *ledger) touch(id, route, model string) *conversation {
	c, ok := l.conversations.Get(id)
	if !ok {
		c = &conversation{headline: headline{ID: id}}
		l.conversations.Add(id, c)
	}
	c.Route, c.Model, c.Seen = route, model, time.Now()
	return c
}

// record adds delta to a route and to c, which may be nil, and makes room for what c has gained.
func (l *ledger) record(route string, c *conversation, delta *totals) {
	l.version++
	if l.routes[route] == nil {
		l.routes[route] = new(totals)
	}
	l.routes[route].add(delta)
	if c == nil {
		return
	}
	c.Totals.add(delta)
	size := c.size()
	l.bytes += size - c.bytes
	c.bytes = size
	for l.bytes > maxBytes {
		l.conversations.RemoveOldest()
	}
}

func (c *conversation) addTurn(r *telemetry.Request, delta *totals) {
	c.Latest = turn{
		Number: c.Latest.Number + 1, Received: r.TokensBefore, Sent: r.TokensAfter, Limit: r.Limit,
		Input: delta.Input, Cached: delta.Cached, Status: r.Status,
		Degraded: r.Degraded, Bypass: r.Bypass, Stalled: r.Stalled, Shadow: r.Shadow,
	}
	if r.Boundary != "" && r.Boundary != c.boundary {
		c.Latest.Adopted, c.boundary = r.Boundary, r.Boundary
	}
	c.Turns = push(c.Turns, c.Latest, maxTurns)
}

func (c *conversation) addFold(f *fold) {
	f.Number = 1
	if n := len(c.Folds); n > 0 {
		f.Number += c.Folds[n-1].Number
	}
	c.Folds = push(c.Folds, f, maxFolds)
}

// push appends v and keeps the last n items, in place.
func push[T any](s []T, v T, n int) []T {
	return append(slices.Delete(s, 0, max(len(s)+1-n, 0)), v)
}

// size estimates the bytes that c's turns and folds hold.
func (c *conversation) size() int {
	const boundaryID = 32
	n := cap(c.Turns) * (int(unsafe.Sizeof(turn{})) + boundaryID)
	for _, f := range c.Folds {
		n += f.bytes
	}
	return n
}

func (l *ledger) currentVersion() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.version
}

// An overview is a copy of the totals and of one page of conversations, newest first.
type overview struct {
	All           totals
	Routes        []routeTotals
	StoreErrors   int
	Conversations []headline
	Count         int // of conversations on all pages
	Page, Pages   int // from 1
}

type routeTotals struct {
	Name   string
	Totals totals
}

const pageSize = 25

// overview returns the page nearest to the one asked for.
func (l *ledger) overview(page int) *overview {
	l.mu.Lock()
	defer l.mu.Unlock()
	o := &overview{StoreErrors: l.storeErrors, Count: l.conversations.Len()}
	for _, name := range slices.Sorted(maps.Keys(l.routes)) {
		o.Routes = append(o.Routes, routeTotals{name, *l.routes[name]})
		o.All.add(l.routes[name])
	}
	o.Pages = max((o.Count+pageSize-1)/pageSize, 1)
	o.Page = min(max(page, 1), o.Pages)
	all := l.conversations.Values()
	slices.Reverse(all)
	for _, c := range all[(o.Page-1)*pageSize : min(o.Page*pageSize, o.Count)] {
		o.Conversations = append(o.Conversations, c.headline)
	}
	return o
}

// conversation returns a copy of what is known of id, or nil.
func (l *ledger) conversation(id string) *conversation {
	l.mu.Lock()
	defer l.mu.Unlock()
	c, ok := l.conversations.Peek(id)
	if !ok {
		return nil
	}
	return &conversation{headline: c.headline, Turns: slices.Clone(c.Turns), Folds: slices.Clone(c.Folds)}
}
