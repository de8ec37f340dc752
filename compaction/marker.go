package compaction

import (
	"context"
	"crypto/sha256"
	"time"

	"github.com/pleat/pleat/internal/store"
)

// Only a manual fold gives a short history a boundary, and most callers never
// ask for one. So a marker in the store tells whether any conversation with this
// seed has had one, and without it a short request does not search the store.
//
// A replica believes that there is no marker for markerLife after it has looked.
// The first manual fold therefore takes at least that long from setting it.
const (
	markerLife = 250 * time.Millisecond
	// shortBody is a size in bytes that any model takes, whatever another replica has learnt.
	shortBody = 6 << 10
)

func (t *Turn) markerKey() store.Fingerprint { return sha256.Sum256(append(t.seed[:], "manual"...)) }

// hasNoBoundary reports that the request is known, without a search, to need none.
func (t *Turn) hasNoBoundary(ctx context.Context) bool {
	if t.trail.boundaryAt > 0 || len(t.Request.Body) > shortBody || !t.plainlyUnderTrigger() {
		return false
	}
	if looked, ok := t.engine.unmarked.Get(t.seed); ok && time.Since(looked) < markerLife {
		return true
	}
	looked := time.Now()
	records, complete := t.engine.store.Get(ctx, []store.Fingerprint{t.markerKey()})
	if records[0] != nil || !complete {
		return false
	}
	t.engine.unmarked.Add(t.seed, looked, 0)
	return true
}

// mark sets the marker, and returns a function that waits until every replica sees it.
func (t *Turn) mark(ctx context.Context) (wait func()) {
	now, _ := time.Now().MarshalBinary() // it fails only for zones that no clock has
	var set time.Time
	_ = set.UnmarshalBinary(t.engine.store.Swap(ctx, t.markerKey(), nil, now))
	seen := time.Now().Add(min(time.Until(set.Add(markerLife)), markerLife))
	return func() { time.Sleep(time.Until(seen)) }
}
