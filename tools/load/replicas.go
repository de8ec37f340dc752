package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/pleat/pleat/internal/fake"
)

type replicasCmd struct {
	Conversations count         `default:"24" help:"Conversations at a time."`
	Turns         count         `default:"100" help:"Turns in each."`
	Pace          time.Duration `default:"400ms" help:"Time between turns. A summary takes half as long again, so the other replica meets it unfinished."`
	Seed          count         `default:"1" help:"Which conversations to play."`
	Usage         bool          `default:"true" negatable:"" help:"Have the provider report token usage. Each replica then corrects its counts from the replies that it saw, so some folds come a turn earlier or later."`
}

const cachedShareTolerance = 0.01

func (c *replicasCmd) Run(ctx context.Context, r *rig) error {
	one, err := c.measure(ctx, r, 1)
	if err != nil {
		return err
	}
	two, err := c.measure(ctx, r, 2)
	if err != nil {
		return err
	}
	lost := cachedShare(one) - cachedShare(two)
	figure("two against one", "%+d summary calls, %+.4f cached share", two.Summaries-one.Summaries, -lost)
	return errors.Join(
		check(one.Summaries > 0, "no summary was made, so nothing was shown; raise --turns"),
		check(two.Summaries <= one.Summaries, "two replicas made %d summary calls, and one %d", two.Summaries, one.Summaries),
		check(lost <= cachedShareTolerance, "two replicas lost %.4f of cached share", lost),
	)
}

// measure plays the same conversations through so many replicas, on a new Redis and provider.
func (c *replicasCmd) measure(ctx context.Context, r *rig, n int) (fake.Stats, error) {
	defer r.close()
	var summaries repeats
	provider := newProvider()
	provider.Summary = func(call *fake.Call) fake.Reply {
		summaries.add(call.Body)
		sleep(ctx, c.Pace*3/2)
		return fake.Reply{Text: summary}
	}
	upstream := r.serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if !c.Usage {
			w = withoutUsage{w}
		}
		provider.ServeHTTP(w, request)
	}))
	store, err := r.startRedis(ctx)
	if err != nil {
		return fake.Stats{}, err
	}
	replicas := make([]*pleat, n)
	for i := range replicas {
		if replicas[i], err = r.startPleat(ctx, "--upstream", upstream, "--store", store.url(), limitFlag); err != nil {
			return fake.Stats{}, err
		}
	}
	front := r.startBalancer(ctx, replicas...)

	var requests tally
	var users sync.WaitGroup
	for id := range int(c.Conversations) {
		users.Go(func() { c.converse(ctx, r.caller(front.url, id), id, &requests) })
	}
	users.Wait()
	for _, p := range replicas { // A drain lets the last drafts finish, so that they are counted.
		err = errors.Join(err, p.stop())
	}
	figure("replicas", "%d", n)
	figure("summaries made twice", "%d", summaries.repeated)
	return provider.Stats(), errors.Join(err, requests.check(), checkProvider(provider),
		check(summaries.repeated == 0, "%d summaries were paid for twice", summaries.repeated))
}

func (c *replicasCmd) converse(ctx context.Context, client fake.Client, id int, requests *tally) {
	sleep(ctx, c.Pace*time.Duration(id)/time.Duration(c.Conversations))
	left := c.Turns
	for turn := range newHistory(int(c.Seed-1)*int(c.Conversations)+id, int(c.Turns)*mostTokensPerTurn).Turns() {
		_, err := ask(ctx, client, turn)
		requests.add(err)
		if left--; left == 0 || !sleep(ctx, c.Pace) {
			return
		}
	}
}

// withoutUsage renames the usage in a reply, which the provider writes an event at a time.
type withoutUsage struct{ http.ResponseWriter }

func (w withoutUsage) Write(p []byte) (int, error) {
	return w.ResponseWriter.Write(bytes.ReplaceAll(p, []byte(`"usage"`), []byte(`"other"`)))
}

func (w withoutUsage) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// repeats counts the bodies that were seen before.
type repeats struct {
	mu       sync.Mutex
	seen     map[[sha256.Size]byte]bool
	repeated int
}

func (r *repeats) add(body []byte) {
	sum := sha256.Sum256(body)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.seen == nil {
		r.seen = map[[sha256.Size]byte]bool{}
	}
	if r.seen[sum] {
		r.repeated++
	}
	r.seen[sum] = true
}
