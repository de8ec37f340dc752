package store

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"
)

// Waiting is counted in ticks, not read off the clock. After each tick the waiter goes to the back of the run
// queue, so a process that is short of CPU waits longer instead of blaming the backend for its own delay.
const tick = 5 * time.Millisecond

const maxIdleWorkers = 32

var errSlow = errors.New("backend is too slow")

// A runner makes calls on other goroutines, since a read from a stalled disk cannot be interrupted.
// It keeps those goroutines, so that SQLite does not grow a new stack for every read.
type runner struct {
	mu     sync.Mutex
	idle   []*worker
	closed bool
}

type worker struct {
	calls  chan func() error
	result chan error
	ticker *time.Ticker
}

// run waits up to limit ticks for call, which goes on by itself if it takes longer.
// It returns the number of ticks that passed while this process had time to spare.
func (r *runner) run(ctx context.Context, limit int, call func() error) (ticks int, err error) {
	w := r.take()
	w.ticker.Reset(tick)
	last := time.Now()
	w.calls <- call
	for waited := 0; waited < limit || len(w.result) > 0; waited++ {
		select {
		case err := <-w.result:
			r.keep(w)
			return ticks, err
		case <-ctx.Done():
			w.dismiss()
			return ticks, ctx.Err()
		case <-w.ticker.C:
		}
		runtime.Gosched()
		now := time.Now()
		if now.Sub(last) < tick*3/2 {
			ticks++
		} else {
			w.ticker.Reset(tick) // The backend may have been kept waiting too.
		}
		last = now
	}
	w.dismiss()
	return ticks, errSlow
}

func (r *runner) take() *worker {
	r.mu.Lock()
	defer r.mu.Unlock()
	if n := len(r.idle); n > 0 {
		w := r.idle[n-1]
		r.idle = r.idle[:n-1]
		return w
	}
	w := &worker{calls: make(chan func() error, 1), result: make(chan error, 1), ticker: time.NewTicker(tick)}
	go func() {
		for call := range w.calls {
			w.result <- call()
		}
	}()
	return w
}

func (r *runner) keep(w *worker) {
	w.ticker.Stop()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed || len(r.idle) == maxIdleWorkers {
		w.dismiss()
		return
	}
	r.idle = append(r.idle, w)
}

func (r *runner) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, w := range r.idle {
		w.dismiss()
	}
	r.idle, r.closed = nil, true
}

// dismiss ends the worker once its call, if it has one, returns.
func (w *worker) dismiss() {
	w.ticker.Stop()
	close(w.calls)
}
