package compaction

import (
	"context"
	"slices"

	"github.com/pleat/pleat/history"
)

// Prune puts a placeholder in place of large old tool results.
type Prune struct {
	// KeepRecent is the number of newest results that are left whole.
	KeepRecent int `yaml:"keep_recent" json:"keep_recent"`
	// MaxSize is the size in bytes over which a result is pruned.
	MaxSize int `yaml:"max_size" json:"max_size"`
	// Exclude names tools whose results are never pruned.
	Exclude []string `yaml:"exclude" json:"exclude,omitempty"`
}

// NewPrune returns the step with its defaults.
func NewPrune() *Prune { return &Prune{KeepRecent: 5, MaxSize: 4096} }

// Name implements [Step].
func (*Prune) Name() string { return "prune_tool_results" }

func (s *Prune) apply(_ context.Context, f *fold) error {
	type result struct {
		message, n int
		prunable   bool
	}
	var results []result
	tools := map[string]string{} // by the id of the latest call
	for i := f.cutIndex(&f.next); i < len(f.items); i++ {
		m := f.Request.Message(i)
		for call := range m.All(history.Call) {
			tools[call.ID] = call.Name
		}
		for n, output := range outputsOf(m, f.isCommandOutput(&f.next, i)) {
			results = append(results, result{i, n, i < f.newest() && s.isLarge(output) && !slices.Contains(s.Exclude, tools[output.ID])})
		}
	}
	err := errNothingToDo
	for _, r := range results[:max(len(results)-s.KeepRecent, 0)] {
		ordinal := f.items[r.message].Ordinal
		if change := f.next.Edits[ordinal]; r.prunable && !slices.Contains(change.Pruned, r.n) {
			change.Pruned = append(slices.Clip(change.Pruned), r.n)
			f.next.Edits[ordinal], err = change, nil
		}
	}
	return err
}

func (s *Prune) isLarge(output *history.Part) bool {
	size := 0
	for _, p := range output.Parts {
		if p.Kind != history.Opaque {
			size += len(p.Text) + len(p.Source)
		}
	}
	return size > max(s.MaxSize, placeholderSize)
}
