package reply

import (
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	heldBufferSize = 8 << 10
	minRead        = 1 << 10
)

var errHeldEnough = errors.New("reply held for long enough")

// A holding is the part of a held body that can be used again.
type holding struct {
	buf      []byte // all that was read ahead
	deadline *time.Timer
	reads    chan readResult
}

type readResult struct {
	n   int
	err error
}

var holdings = sync.Pool{New: func() any {
	return &holding{buf: make([]byte, 0, heldBufferSize), deadline: time.NewTimer(maxHold), reads: make(chan readResult, 1)}
}}

// A heldBody is a body whose start was read ahead, and is read again.
type heldBody struct {
	*holding // nil once it has been read again
	src      io.ReadCloser
	next     int   // offset in buf of the next byte to hand out
	err      error // what src returned after buf
	reading  bool  // a read into buf's spare room outlasted the deadline
}

func hold(src io.ReadCloser) *heldBody {
	h := holdings.Get().(*holding)
	h.deadline.Reset(maxHold)
	return &heldBody{holding: h, src: src}
}

// release ends the look ahead and rewinds the body.
func (b *heldBody) release() {
	b.deadline.Stop()
	b.next = 0
}

func (b *heldBody) Read(p []byte) (int, error) {
	if b.holding == nil {
		if b.err != nil {
			return 0, b.err
		}
		return b.src.Read(p)
	}
	if b.reading && b.next == len(b.buf) {
		b.accept(<-b.reads)
	}
	n := copy(p, b.buf[b.next:])
	b.next += n
	if b.reading || b.next < len(b.buf) {
		return n, nil
	}
	// Only Read recycles the buffer, since Close may run at the same time as it.
	if cap(b.buf) == heldBufferSize {
		b.buf = b.buf[:0]
		holdings.Put(b.holding)
	}
	b.holding = nil
	return n, b.err
}

// Close closes the upstream's body, which ends any read that is under way.
func (b *heldBody) Close() error { return b.src.Close() }

func (b *heldBody) accept(r readResult) {
	b.buf, b.err, b.reading = b.buf[:len(b.buf)+r.n], r.err, false
}

// A lookahead reads a heldBody for the first time, keeping the bytes, until the
// deadline or the bound on size.
type lookahead heldBody

func (l *lookahead) Read(p []byte) (int, error) {
	for l.next == len(l.buf) {
		if l.err != nil {
			return 0, l.err
		}
		if l.reading || len(l.buf) >= maxHeld {
			return 0, errHeldEnough
		}
		l.fill()
	}
	n := copy(p, l.buf[l.next:])
	l.next += n
	return n, nil
}

// fill reads once. A body's Read cannot be interrupted without losing the body,
// so it runs in a goroutine that the deadline can leave behind.
func (l *lookahead) fill() {
	l.buf = slices.Grow(l.buf, minRead)
	l.reading = true
	src, room, reads := l.src, l.buf[len(l.buf):cap(l.buf)], l.reads
	go func() {
		n, err := src.Read(room)
		reads <- readResult{n, err}
	}()
	select {
	case r := <-reads:
		(*heldBody)(l).accept(r)
	case <-l.deadline.C:
	}
}
