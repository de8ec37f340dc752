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

var heldBuffers = sync.Pool{New: func() any { return new([heldBufferSize]byte) }}

type readResult struct {
	n   int
	err error
}

// A heldBody is a body whose start was read ahead, and is read again.
type heldBody struct {
	src  io.ReadCloser
	buf  []byte // all that was read ahead; nil once it has been read again
	next int    // offset in buf of the next byte to hand out
	err  error  // what src returned after buf

	deadline *time.Timer
	reads    chan readResult
	reading  bool // a read into buf's spare room outlasted the deadline
}

// hold starts a look ahead, which ends at the deadline if it is timed.
func hold(src io.ReadCloser, timed bool) *heldBody {
	b := &heldBody{src: src, buf: heldBuffers.Get().(*[heldBufferSize]byte)[:0]}
	if timed {
		b.deadline, b.reads = time.NewTimer(maxHold), make(chan readResult, 1)
	}
	return b
}

// release ends the look ahead and rewinds the body.
func (b *heldBody) release() {
	if b.next = 0; b.deadline != nil {
		b.deadline.Stop()
	}
}

func (b *heldBody) Read(p []byte) (int, error) {
	if b.buf == nil {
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
		heldBuffers.Put((*[heldBufferSize]byte)(b.buf[:heldBufferSize]))
	}
	b.buf = nil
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
	if l.deadline == nil {
		n, err := src.Read(room)
		(*heldBody)(l).accept(readResult{n, err})
		return
	}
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
