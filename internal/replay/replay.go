// Package replay runs a saved conversation through the real engine, turn by
// turn, against a simulated provider, and compares what policies would do to it.
//
// Start with [NewConversation] and [Compare].
package replay

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"golang.org/x/sync/errgroup"

	"github.com/pleat/pleat/internal/telemetry"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

// Options say what to compare.
type Options struct {
	// Config holds the policies; see [LoadConfig]. Its routes are not used.
	Config *policy.Config
	// Upstream, if not nil, is the base URL of a real provider, which then
	// writes the summaries. It gets no other request.
	Upstream *url.URL
	// Header is what the client sends with each request, its credential included.
	Header http.Header
	// Progress, if not nil, is called after each turn, from several goroutines.
	Progress func()
}

// Steps returns how many times [Compare] calls Progress for c.
func (o Options) Steps(c *Conversation) int { return len(c.turns) * (1 + len(o.Config.Policies)) }

// Compare replays c without compaction and under each policy.
func Compare(ctx context.Context, c *Conversation, o Options) (*Report, error) {
	policies := append([]*policy.Policy{nil}, inOrder(o.Config)...)
	results := make([]Result, len(policies))
	group, ctx := errgroup.WithContext(ctx)
	for i, p := range policies {
		group.Go(func() (err error) {
			results[i], err = play(ctx, c, p, o)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, fmt.Errorf("%s: %w", c.name, err)
	}
	return newReport(c, o, results), nil
}

// play replays c under p, or with no proxy at all if p is nil.
func play(ctx context.Context, c *Conversation, p *policy.Policy, o Options) (Result, error) {
	ledger := &ledger{result: Result{Policy: baselineName}}
	provider := newProvider(c, ledger, o.Upstream != nil)
	transport, settle := http.RoundTripper(provider), func() {}
	if p != nil {
		pleat, err := proxy.New(proxy.Options{
			Config:    only(o.Config, p),
			Transport: provider, // for a step that names an upstream of its own
			Observers: []telemetry.Observer{ledger},
		})
		if err != nil {
			return Result{}, err
		}
		defer func() { _ = pleat.Close() }() // Its store is in memory.
		ledger.result.Policy, transport, settle = p.Name, pleat.RoundTripper(provider), pleat.Wait
	}
	for i, t := range c.turns {
		provider.turn = t
		if err := errors.Join(ctx.Err(), send(ctx, transport, c, t, o)); err != nil {
			return Result{}, fmt.Errorf("policy %q, turn %d: %w", ledger.result.Policy, i+1, err)
		}
		// A draft is always ready for the next turn, so that runs repeat exactly.
		settle()
		if err := ledger.endTurn(i); err != nil {
			return Result{}, err
		}
		if o.Progress != nil {
			o.Progress()
		}
	}
	return ledger.total(), nil
}

func send(ctx context.Context, transport http.RoundTripper, c *Conversation, t turn, o Options) error {
	body, size := c.body(t)
	request, err := newRequest(ctx, c.request.Dialect, o, body)
	if err != nil {
		return err
	}
	request.ContentLength = size
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, response.Body)
	return errors.Join(err, response.Body.Close())
}

// only returns config with one route, under p. A replay is not a real
// conversation, so p's hooks are not told of it, and shadow mode is lifted.
func only(config *policy.Config, p *policy.Policy) *policy.Config {
	replayed, alone := *p, *config
	replayed.Hooks, replayed.Shadow, replayed.TenantHeader = nil, false, ""
	alone.Routes = []*policy.Route{{Name: p.Name, Policy: &replayed}}
	return &alone
}
