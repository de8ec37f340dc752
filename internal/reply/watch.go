package reply

import (
	"io"
	"iter"
	"net/http"
	"sync"
)

// maxDecoded bounds the work that a compressed reply can cause.
const maxDecoded = 256 << 20

var meters = sync.Pool{New: func() any { return new(meter) }}

// Watch wraps resp.Body to read the reply's usage as it passes, in bounded memory.
// It calls done exactly once, with a zero Usage if none was seen: during the Read
// that meets the end or an error, or else during Close.
func Watch(resp *http.Response, done func(Usage)) {
	b := &watchedBody{src: resp.Body, done: done, meter: meters.Get().(*meter)}
	if encoding := resp.Header.Get("Content-Encoding"); !isIdentity(encoding) {
		b.decoder = newPushDecoder(encoding, b.meter)
	}
	resp.Body = b
}

type watchedBody struct {
	src  io.ReadCloser
	done func(Usage)

	mu      sync.Mutex   // Close may run at the same time as Read
	meter   *meter       // nil once done is due
	decoder *pushDecoder // nil if the reply is not compressed
}

func (b *watchedBody) Read(p []byte) (int, error) {
	n, err := b.src.Read(p)
	b.observe(p[:n])
	if err != nil {
		b.finish()
	}
	return n, err
}

func (b *watchedBody) Close() error {
	err := b.src.Close()
	b.finish()
	return err
}

func (b *watchedBody) observe(p []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.meter == nil:
	case b.decoder != nil:
		b.decoder.push(p)
	default:
		b.meter.scan(p)
	}
}

func (b *watchedBody) finish() {
	b.mu.Lock()
	m := b.meter
	b.meter = nil
	b.mu.Unlock()
	if m == nil {
		return
	}
	if b.decoder != nil {
		b.decoder.stop()
	}
	usage := m.usage()
	m.reset()
	meters.Put(m)
	b.done(usage)
}

// A pushDecoder decodes bytes as they are handed to it. Decompressors only pull,
// so it runs one as a coroutine that is suspended whenever its input runs out.
type pushDecoder struct {
	input   []byte
	suspend func(struct{}) bool
	resume  func() (struct{}, bool)
	stop    func()
}

func newPushDecoder(encoding string, m *meter) *pushDecoder {
	d := new(pushDecoder)
	d.resume, d.stop = iter.Pull(func(yield func(struct{}) bool) {
		d.suspend = yield
		plain, free, err := decode(encoding, d)
		if err != nil {
			return
		}
		defer free()
		plain = io.LimitReader(plain, maxDecoded)
		buf := make([]byte, 4<<10)
		for err == nil {
			var n int
			n, err = plain.Read(buf)
			m.scan(buf[:n])
		}
	})
	return d
}

func (d *pushDecoder) push(p []byte) {
	d.input = p
	d.resume()
	d.input = nil
}

// Read is the decompressor's side of push.
func (d *pushDecoder) Read(p []byte) (int, error) {
	for len(d.input) == 0 {
		if !d.suspend(struct{}{}) {
			return 0, io.EOF
		}
	}
	n := copy(p, d.input)
	d.input = d.input[n:]
	return n, nil
}
