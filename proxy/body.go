package proxy

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/pleat/pleat/internal/quota"
)

// A body is a request's bytes in pooled buffers, counted against the quota
// until all who hold it have let go.
type body struct {
	wire  []byte // as received
	plain []byte // decoded; nil if the encoding cannot be read

	quota   *quota.Quota
	limits  quota.Limits
	tenant  quota.Tenant
	buffers [][]byte
	views   []*[][]byte // of outgoing requests, which a reply keeps alive
	taken   int64
	holders atomic.Int32
}

// heldFactor is the memory that serving a body takes for each of its bytes:
// the byte itself, its decoded text, and what describes each message.
const heldFactor = 3

func (x *exchange) readBody() (*body, error) {
	r, limits := x.out, x.config.Limits
	b := &body{quota: &x.buffers, tenant: x.caller.credential, limits: quota.Limits{Total: limits.BufferBytes, PerTenant: limits.TenantBufferBytes}}
	b.hold()
	if r.Body == nil || r.Body == http.NoBody {
		b.plain = []byte{}
		return b, nil
	}
	var err error
	if b.wire, err = b.readAll(r.Body, r.ContentLength, limits.BodyBytes); err != nil {
		b.release()
		return nil, x.readFailure(err)
	}
	_ = r.Body.Close()
	r.Header.Del("Expect")
	if err := b.decode(r.Header.Get("Content-Encoding"), limits.BodyBytes); err != nil {
		b.release()
		return nil, err
	}
	return b, nil
}

func (x *exchange) readFailure(err error) error {
	if _, own := errors.AsType[*failure](err); own {
		return x.refuseUnread(err)
	}
	_ = x.out.Body.Close()
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return &failure{http.StatusRequestTimeout, "body_timeout", "the request's body stalled for longer than limits.body_timeout"}
	}
	return badRequest("the request's body was cut short")
}

// decode sets plain. Only a body that is too large, or finds no room, is an error.
func (b *body) decode(encoding string, limit int64) (err error) {
	var decoded io.Reader
	switch strings.ToLower(encoding) {
	case "", "identity":
		b.plain = b.wire
		return nil
	case "gzip", "x-gzip":
		decoded, err = gzip.NewReader(bytes.NewReader(b.wire))
	case "zstd":
		const widestWindow = 32 << 20
		var d *zstd.Decoder
		if d, err = zstd.NewReader(bytes.NewReader(b.wire), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(widestWindow)); err == nil {
			defer d.Close()
		}
		decoded = d
	default:
		return nil
	}
	if err == nil {
		b.plain, err = b.readAll(decoded, -1, limit)
	}
	if own, ok := errors.AsType[*failure](err); ok {
		return own
	}
	return nil
}

// readAll reads r, whose length is known if it is positive, to its end.
func (b *body) readAll(r io.Reader, length, limit int64) ([]byte, error) {
	tooLarge := func() error {
		return &failure{http.StatusRequestEntityTooLarge, "request_too_large", fmt.Sprintf("the request's body is over Pleat's limit of %d bytes", limit)}
	}
	if length > limit {
		return nil, tooLarge()
	}
	size := length + 1 // room to see the end
	if length <= 0 {
		size = 4 * smallestPooled
	}
	var buffer []byte
	for ; ; size *= 4 {
		size = min(size, limit+1)
		larger, err := b.grow(buffer, int(size))
		if err != nil {
			return nil, err
		}
		for buffer = larger; len(buffer) < int(size) && err == nil; {
			var n int
			n, err = r.Read(buffer[len(buffer):size])
			buffer = buffer[:len(buffer)+n]
		}
		switch {
		case int64(len(buffer)) > limit:
			return nil, tooLarge()
		case errors.Is(err, io.EOF):
			spare := (heldFactor - 1) * (size - int64(len(buffer))) // empty room costs only itself
			b.quota.Give(b.tenant, spare)
			b.taken -= spare
			return buffer, nil
		case err != nil:
			return nil, err
		}
	}
}

// grow returns a buffer of at least size bytes that starts with old's, and gives old up.
func (b *body) grow(old []byte, size int) ([]byte, error) {
	// What is held already is given back first, so that one large body is not refused on its own account.
	b.quota.Give(b.tenant, b.taken)
	need := b.taken + int64(heldFactor*(size-len(old)))
	if b.taken = 0; !b.quota.Take(b.tenant, need, b.limits) {
		return nil, overloaded("too many request bodies are in memory")
	}
	b.taken = need
	larger := append(getBuffer(size), old...)
	if old != nil {
		putBuffer(old)
		b.buffers = b.buffers[:len(b.buffers)-1]
	}
	b.buffers = append(b.buffers, larger)
	return larger, nil
}

func (b *body) hold() { b.holders.Add(1) }

// holdIfLive is hold for one who may come after the last release, when the
// buffers can be another request's.
func (b *body) holdIfLive() bool {
	for n := b.holders.Load(); n > 0; n = b.holders.Load() {
		if b.holders.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (b *body) release() {
	if b.holders.Add(-1) > 0 {
		return
	}
	b.quota.Give(b.tenant, b.taken)
	for _, buffer := range b.buffers {
		putBuffer(buffer)
	}
	for _, view := range b.views {
		*view = nil
	}
	b.wire, b.plain, b.buffers = nil, nil, nil
}

// Buffers come in four sizes to each doubling. Small ones are left to the garbage collector.
const smallestPooled = 16 << 10

var pools [4 * bits.UintSize]sync.Pool

func sizeClass(size int) (class, capacity int) {
	shift := bits.Len(uint(size-1)) - 3
	steps := (size-1)>>shift + 1
	return 4*shift + steps - 5, steps << shift
}

func getBuffer(size int) []byte {
	if size <= smallestPooled {
		return make([]byte, 0, size)
	}
	class, capacity := sizeClass(size)
	if pooled, ok := pools[class].Get().(*[]byte); ok {
		return (*pooled)[:0]
	}
	return make([]byte, 0, capacity)
}

func putBuffer(buffer []byte) {
	if cap(buffer) > smallestPooled {
		class, _ := sizeClass(cap(buffer))
		pools[class].Put(&buffer)
	}
}

// withBody returns the outgoing request with a view for its body, or with the
// client's own bytes if view is nil.
func (x *exchange) withBody(view [][]byte) *http.Request {
	b, r := x.body, new(*x.out)
	if view == nil {
		view = [][]byte{b.wire}
	} else {
		r.Header = r.Header.Clone()
		for _, name := range bodyHeaders {
			r.Header.Del(name)
		}
	}
	r.ContentLength, r.TransferEncoding = 0, nil
	for _, piece := range view {
		r.ContentLength += int64(len(piece))
	}
	r.GetBody = b.opener(view)
	r.Body, _ = r.GetBody() // the exchange holds the body
	return r
}

// opener returns a function that reads a view from its start.
func (b *body) opener(view [][]byte) func() (io.ReadCloser, error) {
	if only := view[0]; len(view) == 1 && cap(only) <= smallestPooled {
		return func() (io.ReadCloser, error) {
			if len(only) == 0 {
				return http.NoBody, nil
			}
			// Transports know this type, and send it in one write with the headers.
			return io.NopCloser(bytes.NewReader(only)), nil
		}
	}
	b.views = append(b.views, &view)
	return func() (io.ReadCloser, error) {
		if !b.holdIfLive() {
			return nil, http.ErrBodyReadAfterClose
		}
		return &bodyReader{body: b, pieces: slices.Clone(view)}, nil
	}
}

// bodyHeaders describe the bytes that the client sent.
var bodyHeaders = []string{"Content-Length", "Content-Encoding", "Content-Md5", "Content-Digest"}

// A bodyReader holds its body until it is closed, which a transport may do
// after the reply has come and while a read is under way.
type bodyReader struct {
	mu     sync.Mutex
	body   *body
	pieces net.Buffers
}

func (r *bodyReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.body == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	return r.pieces.Read(p)
}

func (r *bodyReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.body != nil {
		r.body.release()
		r.body, r.pieces = nil, nil
	}
	return nil
}
