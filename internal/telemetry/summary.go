package telemetry

import "github.com/pleat/pleat/compaction"

// A SummaryObserver is an [Observer] that is also told of each summary call as
// it ends. Folds alone would miss the cost of drafts that are never adopted.
type SummaryObserver interface {
	Observer
	Summary(*Summary)
}

// A Summary is one call to a summary model. Model may be the client's own text.
type Summary struct {
	Route, Model string
	Usage        compaction.Usage
}
