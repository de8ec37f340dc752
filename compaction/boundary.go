package compaction

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/zeebo/xxh3"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/store"
)

// A boundary is the stored result of one fold. It never changes; a later
// generation takes its place.
type boundary struct {
	ID           string `json:"id"`
	Generation   int    `json:"generation"`
	Conversation string `json:"conversation"`
	Plan         plan   `json:"plan"`
	Checkpoint   string `json:"checkpoint,omitzero"`
}

type recordHash = xxh3.Uint128

// A trail is what this process remembers of a conversation at one position.
type trail struct {
	label string
	// boundaryAt is the ordinal at which the boundary in force is filed, or 0.
	boundaryAt int
	// checked is the ordinal up to which the store has been searched, or 0.
	checked int
	gauge   gauge
}

// A place is a position in a conversation.
type place struct{ seed, chain [32]byte }

// The things that are filed under a position.
const (
	boundaryEntry = 'b'
	draftEntry    = 'd'
	draftingLease = 'l'
	foldingLease  = 'f'
	// rootEntry, under the first position, tells that a later one has a boundary.
	rootEntry = 'r'
)

func (t *Turn) key(entry byte, i int) store.Fingerprint {
	var b [65]byte
	copy(b[copy(b[:], t.seed[:]):], t.items[i].Chain[:])
	b[64] = entry
	return sha256.Sum256(b[:])
}

// outputs yields the positions whose ordinal is at least from, newest first.
func (t *Turn) outputs(from int) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i := len(t.items) - 1; i >= t.head && t.items[i].Ordinal >= from; i-- {
			if it := t.items[i]; it.Role == history.Assistant && it.Chained && !yield(i) {
				return
			}
		}
	}
}

// chained returns the index of the message with an ordinal, skipping the reasoning before it.
func (t *Turn) chained(ordinal int) int { return t.Request.Index(ordinal+1) - 1 }

func (t *Turn) rootKey() store.Fingerprint {
	return t.key(rootEntry, t.chained(t.items[t.head].Ordinal))
}

func (t *Turn) plan() *plan {
	if t.boundary == nil {
		return nil
	}
	return &t.boundary.Plan
}

// locate picks up the conversation's trail, and finds its newest boundary.
func (t *Turn) locate(ctx context.Context) {
	for i := range t.outputs(0) {
		if found, ok := t.engine.trails.Get(place{t.seed, t.items[i].Chain}); ok {
			t.trail, t.seen = found, true
			break
		}
	}
	if !t.hasNoBoundary(ctx) {
		t.refresh(ctx)
	}
	if t.trail.label == "" {
		key := t.key(0, t.position)
		t.trail.label = hex.EncodeToString(key[:6])
	}
	t.saveTrail()
}

// refresh searches the store from the last position known. With none, or if the
// boundary in force has gone, it searches backwards in growing batches.
func (t *Turn) refresh(ctx context.Context) {
	var batch []int
	if t.trail.checked > 0 {
		batch = slices.Collect(t.outputs(t.trail.checked))
	}
	if t.trail.boundaryAt > 0 {
		batch = append(batch, t.chained(t.trail.boundaryAt))
	}
	warm := t.trail.checked > 0 && t.trail.boundaryAt == 0
	t.boundary, t.filed, t.trail.boundaryAt = nil, nil, 0
	rooted, complete := t.read(ctx, batch, !warm)
	if t.boundary == nil && rooted || t.boundary != nil && t.trail.checked == 0 {
		t.boundary = nil
		positions := slices.Collect(t.outputs(0))
		for size := 32; t.boundary == nil && len(positions) > 0; size = min(size*4, 2048) {
			batch, positions = positions[:min(size, len(positions))], positions[min(size, len(positions)):]
			_, answered := t.read(ctx, batch, false)
			complete = complete && answered
		}
	}
	if complete {
		t.trail.checked = t.items[t.position].Ordinal
	}
}

// read takes the first boundary that is filed at one of the positions.
func (t *Turn) read(ctx context.Context, positions []int, withRoot bool) (rooted, complete bool) {
	keys := make([]store.Fingerprint, len(positions), len(positions)+1)
	for j, i := range positions {
		keys[j] = t.key(boundaryEntry, i)
	}
	if withRoot {
		keys = append(keys, t.rootKey())
	}
	records, complete := t.engine.store.Get(ctx, keys)
	for j, i := range positions {
		if t.use(records[j], i) {
			break
		}
	}
	return withRoot && records[len(positions)] != nil, complete
}

// use puts the boundary filed at position i in force, and reports whether record is one.
func (t *Turn) use(record []byte, i int) bool {
	if record == nil {
		return false
	}
	if i >= t.position { // past it, if a manual fold took a prefill for a whole output
		t.position, t.filed = i, record
	}
	hash := xxh3.Hash128(record)
	b, ok := t.engine.boundaries.Get(hash)
	if !ok {
		if b = new(boundary); json.Unmarshal(record, b, storedJSON) != nil {
			return false
		}
		t.engine.boundaries.Add(hash, b, 2*len(record))
	}
	t.boundary, t.trail.boundaryAt, t.trail.label = b, t.items[i].Ordinal, b.Conversation
	return true
}

var storedJSON = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))

func encode(v any) []byte {
	record, err := json.Marshal(v, storedJSON)
	if err != nil {
		panic(err) // only this package's plain types are stored
	}
	return record
}

// commit files a plan as the next boundary at this position, and puts it in
// force. If another writer came first, it uses that one's and reports false.
func (t *Turn) commit(ctx context.Context, p plan, checkpoint string) (won bool) {
	ctx = context.WithoutCancel(ctx)
	b := boundary{Generation: 1, Conversation: t.trail.label, Plan: p, Checkpoint: checkpoint}
	if t.boundary != nil {
		b.Generation += t.boundary.Generation
	}
	key := t.key(boundaryEntry, t.position)
	id := sha256.Sum256(append(encode(b), key[:]...))
	b.ID = hex.EncodeToString(id[:8])
	t.engine.store.Swap(ctx, t.rootKey(), nil, []byte{1})
	t.use(t.engine.store.Swap(ctx, key, t.filed, encode(b)), t.position)
	t.view = t.build(t.plan())
	t.saveTrail()
	return t.boundary != nil && t.boundary.ID == b.ID
}

func (t *Turn) place() place { return place{t.seed, t.items[t.position].Chain} }

func (t *Turn) saveTrail() {
	if t.position >= 0 {
		t.engine.trails.Add(t.place(), t.trail, 160)
	}
}
