package compaction

import (
	"context"
	"slices"
)

// Sliding folds all but the most recent messages, with no summary.
type Sliding struct {
	// Keep is the most messages to keep besides the anchors.
	Keep int `yaml:"keep" json:"keep"`
}

// NewSliding returns the step with its defaults.
func NewSliding() *Sliding { return &Sliding{Keep: 20} }

// Name implements [Step].
func (*Sliding) Name() string { return "sliding" }

func (s *Sliding) apply(_ context.Context, f *fold) error {
	n, _ := slices.BinarySearch(f.starts, len(f.items)-s.Keep)
	cut := f.newest()
	if n < len(f.starts) {
		cut = f.starts[n]
	}
	if cut <= f.cutIndex(&f.next) {
		return errNothingToDo
	}
	f.cutAt(cut)
	return nil
}
