package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pleat/pleat/internal/fake"
)

// A footprint is what a process holds at one moment.
type footprint struct {
	resident, heap    size
	goroutines, files int
}

func (f footprint) String() string {
	return fmt.Sprintf("%v resident, %v of heap, %d goroutines, %d open files", f.resident, f.heap, f.goroutines, f.files)
}

func (p *pleat) footprint(ctx context.Context) (footprint, error) {
	m, err := p.metrics(ctx)
	if err != nil {
		return footprint{}, err
	}
	rss, err := p.memory(resident)
	return footprint{rss, size(m["go_memstats_heap_alloc_bytes"]), m["go_goroutines"], m["process_open_fds"]}, err
}

// warmUp returns the steady replica's footprint once it has loaded what it
// loads on first use, by one fold in each dialect.
func (f *fleet) warmUp(ctx context.Context) (footprint, error) {
	for id := range fake.Dialects {
		c := newHistory(id, 2*limit)
		c.Stream = false
		if _, err := ask(ctx, f.caller(f.steady.URL, id), c); err != nil {
			return footprint{}, fmt.Errorf("warm up: %w", err)
		}
	}
	return f.steady.footprint(ctx)
}

// checkMemory waits for the steady replica to let go of what the run made it
// hold. An idle Go program collects garbage only every two minutes.
func (c *faultsCmd) checkMemory(ctx context.Context, f *fleet, before footprint) error {
	const spareGoroutines = 20 // for pooled connections
	f.client.CloseIdleConnections()
	peak, err := f.steady.memory(peakResident)
	if err != nil {
		return err
	}
	figure("memory before", "%v", before)
	figure("memory at the peak", "%v resident", peak)
	for start := time.Now(); ; {
		after, err := f.steady.footprint(ctx)
		if err != nil {
			return err
		}
		err = errors.Join(
			check(after.resident <= before.resident+c.Retained, "resident memory stayed at %v", after.resident),
			check(after.goroutines <= before.goroutines+spareGoroutines, "%d goroutines stayed", after.goroutines),
		)
		if err == nil || time.Since(start) > c.Settle || !sleep(ctx, 5*time.Second) {
			figure("memory after "+time.Since(start).Round(time.Second).String(), "%v", after)
			return err
		}
	}
}
