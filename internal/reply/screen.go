// Package reply looks at an upstream's reply on its way to the client: [Screen]
// for a refusal at its start, and [Watch] for its usage. Under both, the body
// yields the upstream's exact bytes and then the upstream's own read error.
package reply

import (
	"bufio"
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/pleat/pleat/internal/refusal"
)

const (
	// maxHold is the longest that Screen keeps a reply from the client.
	maxHold = 2 * time.Second
	// maxHeld bounds the bytes held, and their decoded size. It is this large
	// because a Responses stream opens by echoing the instructions and tools twice.
	maxHeld = 1 << 20
	// maxError is how much of a body with an error status is judged.
	maxError = 64 << 10
	// maxEnvelope is the largest body with a success status that may be an error.
	maxEnvelope = 8 << 10
)

var readers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, maxEnvelope) }}

// Screen reports whether resp is a refusal, and replaces resp.Body with one that
// yields the same bytes from the beginning. Of an event stream it reads only the
// opening events that carry no output. It waits two seconds at most for a body
// that is long or still being written. The caller must still close resp.Body.
func Screen(resp *http.Response) refusal.Refusal {
	failed := resp.StatusCode >= http.StatusBadRequest
	if !failed && !mayHideError(resp) {
		return refusal.Refusal{}
	}
	// A short body of a stated length is written already, and is of no use in part.
	held := hold(resp.Body, resp.ContentLength <= 0 || resp.ContentLength >= maxEnvelope)
	resp.Body = held
	defer held.release()

	plain, free, err := decode(resp.Header.Get("Content-Encoding"), (*lookahead)(held))
	if err != nil {
		return refusal.Refusal{}
	}
	defer free()
	if failed {
		body, _ := io.ReadAll(io.LimitReader(plain, maxError)) // What arrived is judged; the client meets the error.
		return refusal.Classify(resp.StatusCode, body)
	}

	r := readers.Get().(*bufio.Reader)
	r.Reset(io.LimitReader(plain, maxHeld))
	defer func() {
		r.Reset(nil)
		readers.Put(r)
	}()
	if !startsDocument(r) {
		return screenEvents(r)
	}
	body, err := r.Peek(maxEnvelope)
	if err == nil {
		return refusal.Refusal{}
	}
	return refusal.Classify(resp.StatusCode, body)
}

// mayHideError reports whether a reply without an error status is worth a look.
func mayHideError(resp *http.Response) bool {
	if resp.StatusCode != http.StatusOK {
		return false
	}
	mediaType := strings.ToLower(resp.Header.Get("Content-Type"))
	if strings.HasPrefix(mediaType, "application/json") {
		return resp.ContentLength < maxEnvelope
	}
	return mediaType == "" || strings.HasPrefix(mediaType, "text/event-stream") || strings.HasPrefix(mediaType, "text/plain")
}

// startsDocument skips white space, which some servers send to keep a connection
// alive, and reports whether JSON follows.
func startsDocument(r *bufio.Reader) bool {
	for {
		next, err := r.Peek(1)
		if err != nil {
			return false
		}
		if len(bytes.TrimSpace(next)) > 0 {
			return opensJSON(next[0])
		}
		_, _ = r.Discard(1) // It is in the buffer.
	}
}

// opensJSON tells a JSON body from an event stream by its first byte. The
// Content-Type cannot: servers omit it, or set it before they know they will fail.
func opensJSON(first byte) bool { return first == '{' || first == '[' }
