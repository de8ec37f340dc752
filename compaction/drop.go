package compaction

import "context"

// dropOldest folds the oldest groups into the digest alone. It ends a policy
// without a summary or a compactor, if its steps leave the view over the
// target: repeating them would break the prompt cache for little room each time.
type dropOldest struct{}

func (dropOldest) Name() string { return "drop_oldest" }

// apply goes deeper than a summary would, as a policy without one is chosen for its cost.
func (dropOldest) apply(_ context.Context, f *fold) error {
	if !f.foldToTarget(f.headroom() * 9 / 8) {
		return errNothingToDo
	}
	return nil
}
