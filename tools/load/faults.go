package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/pleat/pleat/internal/fake"
)

type faultsCmd struct {
	Streams  count         `default:"1000" help:"Streams open at a time."`
	Duration time.Duration `default:"3m" help:"How long new streams are started."`
	Stream   time.Duration `default:"10s" help:"How long one stream lasts."`
	Settle   time.Duration `default:"8m" help:"How long memory may take to come back afterwards."`
	Retained size          `default:"48MiB" help:"How much more than before may stay resident, for the caches that the run fills."`
}

// A fleet is two replicas on one Redis, behind a balancer.
type fleet struct {
	*rig
	provider *fake.Provider
	redis    *redis
	flags    []string
	// steady lives through the whole run; other is drained and replaced.
	steady, other *pleat
	front         *balancer

	summariesFail   atomic.Bool
	failedSummaries atomic.Int64
	open            atomic.Int64 // turns that the provider is answering
}

func (c *faultsCmd) Run(ctx context.Context, r *rig) error {
	f := &fleet{rig: r}
	if err := f.start(ctx, c.Stream); err != nil {
		return err
	}
	before, err := f.warmUp(ctx)
	if err != nil {
		return err
	}

	var requests tally
	var users sync.WaitGroup
	starting, stop := context.WithTimeout(ctx, c.Duration)
	defer stop()
	for id := range int(c.Streams) {
		users.Go(func() { c.converse(ctx, starting, r.caller(f.front.url, id), id, &requests) })
	}
	users.Go(func() { f.watchStreams(starting, c.Stream) })
	if err = f.disrupt(ctx, c.Duration); err != nil {
		stop()
	}
	users.Wait()
	if err != nil {
		return err
	}
	return errors.Join(requests.check(), checkProvider(f.provider), f.checkFaultsWereFelt(ctx), c.checkMemory(ctx, f, before))
}

func (f *fleet) start(ctx context.Context, stream time.Duration) (err error) {
	f.provider = newProvider()
	f.provider.Reply = func(*fake.Call) fake.Reply { return fake.Reply{Text: answer, Delay: stream / answerWords} }
	f.provider.Summary = func(*fake.Call) fake.Reply {
		if f.summariesFail.Load() {
			f.failedSummaries.Add(1)
			return fake.Reply{Status: http.StatusInternalServerError}
		}
		sleep(ctx, stream/10)
		return fake.Reply{Text: summary}
	}
	upstream := f.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Pleat-Purpose") == "" {
			f.open.Add(1)
			defer f.open.Add(-1)
		}
		f.provider.ServeHTTP(w, r)
	}))
	if err := f.writeConfig(firstConfig); err != nil {
		return err
	}
	if f.redis, err = f.startRedis(ctx); err != nil {
		return err
	}
	f.flags = []string{
		"--upstream", upstream, "--store", f.redis.url(), "--config", f.path(configName), limitFlag,
		"--drain-delay", (10 * probeInterval).String(), "--drain", (3*stream + 10*time.Second).String(),
	}
	if f.steady, err = f.startPleat(ctx, f.flags...); err != nil {
		return err
	}
	if f.other, err = f.startPleat(ctx, f.flags...); err != nil {
		return err
	}
	f.front = f.startBalancer(ctx, f.steady, f.other)
	return nil
}

// converse opens one stream after another until starting ends.
func (c *faultsCmd) converse(ctx, starting context.Context, client fake.Client, id int, requests *tally) {
	sleep(starting, c.Stream*time.Duration(id)/time.Duration(c.Streams))
	for seed := id; ; seed += int(c.Streams) {
		skip := id % 16 // Users join at different stages, so that they do not all fold at once.
		for turn := range newHistory(seed, 4*limit).Turns() {
			if starting.Err() != nil {
				return
			}
			if skip--; skip < 0 {
				_, err := ask(ctx, client, turn)
				requests.add(err)
			}
		}
	}
}

// watchStreams prints how many streams the provider had open, from the end of the ramp to that of ctx.
func (f *fleet) watchStreams(ctx context.Context, ramp time.Duration) {
	var samples []int64
	for sleep(ctx, ramp); sleep(ctx, 100*time.Millisecond); {
		samples = append(samples, f.open.Load())
	}
	if slices.Sort(samples); len(samples) > 0 {
		figure("open at the provider", "%d streams at the median, from %d to %d", samples[len(samples)/2], samples[0], samples[len(samples)-1])
	}
}

// disrupt makes each fault happen at its share of the run.
func (f *fleet) disrupt(ctx context.Context, duration time.Duration) error {
	start := time.Now()
	for _, fault := range []struct {
		percent int
		what    string
		do      func() error
	}{
		{15, "kill Redis", func() error { f.redis.kill(); return nil }},
		{25, "start Redis, empty", func() error { return f.redis.start(ctx, f.rig) }},
		{35, "reload a broken config", func() error { return f.reload(brokenConfig) }},
		{40, "reload a config with a new policy", func() error { return f.reload(secondConfig) }},
		{50, "drain a replica, then replace it", func() error { return f.replace(ctx) }},
		{70, "fail every summary call", func() error { f.summariesFail.Store(true); return nil }},
		{85, "answer summary calls again", func() error { f.summariesFail.Store(false); return nil }},
	} {
		if !sleep(ctx, time.Until(start.Add(duration/100*time.Duration(fault.percent)))) {
			return ctx.Err()
		}
		figure("at "+time.Since(start).Round(time.Second).String(), "%s", fault.what)
		if err := fault.do(); err != nil {
			return fmt.Errorf("%s: %w", fault.what, err)
		}
	}
	return nil
}

const (
	configName   = "pleat.yaml"
	firstConfig  = "policies: {default: {steps: [prune_tool_results, summarize]}}"
	brokenConfig = "policies: {default: {steps: [summarise]}}"
	// New steps void every boundary, so all conversations fold again at once.
	secondConfig = "policies: {default: {steps: [prune_tool_results: {keep_recent: 3}, summarize]}}"
)

func (f *fleet) writeConfig(config string) error {
	return os.WriteFile(f.path(configName), []byte(config), 0o600)
}

func (f *fleet) reload(config string) error {
	return errors.Join(f.writeConfig(config), f.steady.cmd.Process.Signal(syscall.SIGHUP), f.other.cmd.Process.Signal(syscall.SIGHUP))
}

func (f *fleet) replace(ctx context.Context) (err error) {
	if err := f.other.stop(); err != nil {
		return err
	}
	if f.other, err = f.startPleat(ctx, f.flags...); err == nil {
		f.front.add(f.other)
	}
	return err
}

// checkFaultsWereFelt fails a run that passed only because a fault touched nothing.
func (f *fleet) checkFaultsWereFelt(ctx context.Context) error {
	m, err := f.steady.metrics(ctx)
	if err != nil {
		return err
	}
	replacement, err := f.other.metrics(ctx)
	if err != nil {
		return err
	}
	figure("failed summary calls", "%d", f.failedSummaries.Load())
	figure("the steady replica", "%d requests, %d folds, %d stalls, %d fallbacks, %d store errors, %d s of CPU",
		m["pleat_requests_total"], m["pleat_compactions_total"], m["pleat_stalls_total"], m["pleat_fallbacks_total"],
		m["pleat_store_errors_total"], m["process_cpu_seconds_total"])
	return errors.Join(
		check(m["pleat_store_errors_total"] > 0, "the loss of Redis was not reported"),
		check(f.steady.logged("reload failed") != nil, "the broken config was not reported"),
		check(f.steady.logged("reloaded") != nil, "the new config was not loaded"),
		check(replacement["pleat_requests_total"] > 0, "the new replica got no request"),
		check(f.failedSummaries.Load() > 0, "no summary was called for while they failed"),
	)
}
