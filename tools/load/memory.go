package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pleat/pleat/internal/fake"
)

type memoryCmd struct {
	Requests count         `default:"200" help:"Requests at once."`
	Size     size          `default:"20MB" help:"Size of each, up to 128MiB."`
	Cap      size          `default:"2GiB" help:"Pleat is killed if its resident memory passes this."`
	Hold     time.Duration `default:"3s" help:"How long the provider takes to answer."`
}

func (c *memoryCmd) Validate() error {
	return check(c.Size <= 128<<20, "--size must be at most 128MiB")
}

func (c *memoryCmd) Run(ctx context.Context, r *rig) error {
	provider := newProvider()
	provider.Reply = func(*fake.Call) fake.Reply {
		sleep(ctx, c.Hold)
		return fake.Reply{Text: answer}
	}
	p, err := r.startPleat(ctx, "--upstream", r.serve(provider), "--store", r.path(storeName), limitFlag)
	if err != nil {
		return err
	}
	body := newLargeBody(int(c.Size))
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	peak := make(chan size, 1)
	go func() { peak <- c.enforceCap(watching, p) }()

	var requests tally
	var refused atomic.Int64
	var users sync.WaitGroup
	start := time.Now()
	for id := range int(c.Requests) {
		users.Go(func() {
			err := body.send(ctx, r.client, p.URL, id)
			if errors.Is(err, errOverloaded) {
				refused.Add(1)
				err = nil
			}
			requests.add(err)
		})
	}
	users.Wait()
	took := time.Since(start)
	recovery := body.send(ctx, r.client, p.URL, int(c.Requests))
	stopWatching()

	most := <-peak
	figure("outcome", "%d answered, %d refused with 503, in %v", int64(requests.sent-requests.failed)-refused.Load(), refused.Load(), took.Round(100*time.Millisecond))
	figure("peak resident memory", "%v, under a cap of %v kept by watching /proc", most, c.Cap)
	return errors.Join(requests.check(), checkProvider(provider),
		check(most > 0 && most <= c.Cap, "resident memory reached %v", most),
		check(p.alive(), "pleat died"),
		check(recovery == nil, "a request after the burst failed: %w", recovery))
}

// enforceCap kills p if it passes the cap, and returns its peak. The kernel
// keeps that figure, so no spike between two readings is missed.
func (c *memoryCmd) enforceCap(ctx context.Context, p *pleat) (peak size) {
	for more := true; more; {
		more = sleep(ctx, 20*time.Millisecond)
		now, err := p.memory(peakResident)
		if err != nil {
			break
		}
		if peak = now; peak > c.Cap {
			p.kill()
			break
		}
	}
	return peak
}

// A largeBody is a chat request, split where each user's task goes. Users share
// its bytes, but to Pleat each has a conversation of their own.
type largeBody struct{ before, after []byte }

func newLargeBody(size int) largeBody {
	const task = "THE-TASK"
	c := fake.AgentHistory(1, 50_000)
	c.Messages[0].Text = task
	rounds := c.Messages[1:]
	for range size / len(c.Body(fake.Chat)) {
		c.Add(rounds...)
	}
	before, after, _ := bytes.Cut(c.Body(fake.Chat), []byte(task))
	return largeBody{before, after}
}

var errOverloaded = errors.New("503 with Retry-After")

// send states the body's length for one user in two, and chunks it for the other.
func (b largeBody) send(ctx context.Context, client *http.Client, url string, id int) error {
	task := fmt.Sprintf("Please work on ticket T-%d.", id)
	body := io.MultiReader(bytes.NewReader(b.before), strings.NewReader(task), bytes.NewReader(b.after))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url+fake.Chat.Path(), body)
	if err != nil {
		return err
	}
	if id%2 == 0 {
		request.ContentLength = int64(len(b.before) + len(task) + len(b.after))
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Authorization", fmt.Sprintf("Bearer key-%d", id))
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") != "" {
		return errOverloaded
	}
	_, err = fake.ReadReply(fake.Chat, response)
	return err
}
