// Package telemetry turns what the proxy did into log lines and metrics.
package telemetry

import (
	"time"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/reply"
)

// An Observer is told of each request when its reply ends, and of each fold.
// It is called from many goroutines, on the request's path, and must not block.
type Observer interface {
	Request(*Request)
	Fold(*Fold)
	// StoreError reports that an operation on the store failed.
	StoreError(op string)
}

// A Request is one exchange with a client. Model and Path are the client's own
// text; every other string comes from the config or from a small fixed set.
type Request struct {
	Start    time.Time
	Duration time.Duration
	Route    string          // empty if none matched
	Dialect  history.Dialect // empty if the request was not one that Pleat reads
	Method   string
	Path     string // without the query
	Model    string
	Status   int
	// Error says why Pleat answered in the upstream's place, or why the reply was cut. It holds no credential or message text.
	Error string

	// Conversation is an opaque label shared by the turns of one conversation.
	// It is empty until the history has a model output in it.
	Conversation                  string
	TokensBefore, TokensAfter     int
	MessagesBefore, MessagesAfter int
	Limit                         int    // 0 if unknown
	Boundary                      string // the id of the boundary in force
	// Reused reports that the boundary was found, not made by this request.
	Reused           bool
	Degraded, Bypass string
	Stalled          bool // it waited for a summary
	Shadow           bool // TokensAfter is what would have been sent
	Counting         bool // it only asked for a token count
	Retries          int
	// Usage is what the provider reported, or zero.
	Usage reply.Usage
}

// A Fold is a fold's event, with a way to look at the messages.
type Fold struct {
	compaction.Event
	// Excerpt returns the role and the first characters of message i. It may be
	// called only during [Observer.Fold].
	Excerpt func(i int) (history.Role, string)
}
