package discovery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// How long each kind of answer is good for.
const (
	hostedTTL      = time.Hour        // a provider's catalogue
	servedTTL      = time.Minute      // a size that a restart of the server can change
	loadedTTL      = 10 * time.Second // a size that the next load of the model can change
	provisionalTTL = time.Second      // the model is not loaded, and is about to be
	silentTTL      = 10 * time.Minute // the upstream has nothing to tell
	deniedTTL      = time.Minute
	failedTTL      = 10 * time.Second
)

const (
	maxLoaded = 64 // models of one upstream whose loaded size is remembered
	maxTokens = 100_000_000
)

var errResting = errors.New("upstream is being left alone")

// An answer is what a server said of a model. Its window is zero if it gave no size.
type answer struct {
	window Window
	ttl    time.Duration
}

// sized returns an answer with a window, unless tokens cannot be one.
func sized(tokens int, countsOutput bool, ttl time.Duration) answer {
	if tokens <= 0 || tokens > maxTokens {
		return answer{ttl: ttl}
	}
	return answer{Window{tokens, countsOutput}, ttl}
}

func retryAfter(err error) time.Duration {
	if errors.Is(err, errDenied) {
		return deniedTTL
	}
	return failedTTL
}

// A probe asks one kind of server about a model. It returns errAbsent if the
// upstream is not of that kind.
type probe func(up *upstream, ctx context.Context, c *client, model string) (answer, error)

// An upstream is what has been learned about a server, for all its models and tenants.
type upstream struct {
	flights     int           // guarded by Finder.mu
	identifying chan struct{} // holds a token while one flight finds out what the server is

	mu        sync.Mutex
	probe     probe // nil until the kind of server is known
	restUntil time.Time
	silent    bool // it rests because it tells nothing, not because it failed
	loaded    *simplelru.LRU[string, int]
}

func newUpstream() *upstream {
	return &upstream{identifying: make(chan struct{}, 1), loaded: newLRU[string, int](maxLoaded)}
}

// resting reports whether the server is to be left alone, and whether for having nothing to tell.
func (up *upstream) resting(now time.Time) (resting, silent bool) {
	up.mu.Lock()
	defer up.mu.Unlock()
	return now.Before(up.restUntil), up.silent
}

func (up *upstream) knownProbe() probe {
	up.mu.Lock()
	defer up.mu.Unlock()
	return up.probe
}

// settle records what the server is, and how long to leave it alone.
func (up *upstream) settle(p probe, rest time.Duration) {
	up.mu.Lock()
	defer up.mu.Unlock()
	up.probe, up.restUntil, up.silent = p, time.Now().Add(rest), rest == silentTTL
}

// sawLoaded records the size that a model is loaded with.
func (up *upstream) sawLoaded(model string, tokens int) answer {
	up.mu.Lock()
	defer up.mu.Unlock()
	up.loaded.Add(model, tokens)
	return sized(tokens, false, loadedTTL)
}

// lastLoaded returns the size that a model was last seen loaded with, or zero.
func (up *upstream) lastLoaded(model string) int {
	up.mu.Lock()
	defer up.mu.Unlock()
	tokens, _ := up.loaded.Get(model)
	return tokens
}

// ask asks about a model, first finding out what the server is if need be.
func (up *upstream) ask(ctx context.Context, c *client, model string) (answer, error) {
	if p := up.knownProbe(); p != nil {
		if a, err := p(up, ctx, c, model); !errors.Is(err, errAbsent) {
			return a, err
		}
		up.settle(nil, 0) // Another server has taken the address.
	}

	select {
	case up.identifying <- struct{}{}:
	case <-ctx.Done():
		return answer{}, ctx.Err()
	}
	if p := up.knownProbe(); p != nil {
		<-up.identifying
		return p(up, ctx, c, model)
	}
	defer func() { <-up.identifying }()
	if resting, _ := up.resting(time.Now()); resting {
		return answer{}, errResting
	}

	p, a, err := up.identify(ctx, c, model)
	switch {
	case err == nil:
		up.settle(p, 0)
	case errors.Is(err, errAbsent):
		up.settle(nil, silentTTL)
		return answer{ttl: silentTTL}, nil
	case !errors.Is(err, errDenied): // A denial is one tenant's affair.
		up.settle(nil, failedTTL)
	}
	return a, err
}

// identify finds the probe that the server answers, and returns its answer too.
// The list of models comes first: it has the size, or often shows who would.
func (up *upstream) identify(ctx context.Context, c *client, model string) (probe, answer, error) {
	list, err := fetchList(ctx, c)
	switch {
	case err != nil && !errors.Is(err, errAbsent):
		return nil, answer{}, err
	case list.isAnthropic():
		if card, ok := list.find(model); ok {
			return (*upstream).askAnthropic, card.answer(), nil
		}
		a, err := up.askAnthropic(ctx, c, model)
		return (*upstream).askAnthropic, a, err
	case list.hasSizes():
		return (*upstream).askList, list.answer(model), nil
	}

	candidates := localServers
	named := slices.IndexFunc(localServers, func(s localServer) bool { return list.hasOwner(s.owner) })
	if named >= 0 {
		candidates = localServers[named : named+1]
	}
	// A gateway that lists models for this credential may turn away paths it does
	// not know with any status. Elsewhere a failure leaves the question open.
	gateway := len(list) > 0 && named < 0
	for _, s := range candidates {
		a, err := s.probe(up, ctx, c, model)
		if err == nil || ctx.Err() != nil || !gateway && !errors.Is(err, errAbsent) {
			return s.probe, a, err
		}
	}
	return nil, answer{}, errAbsent
}
