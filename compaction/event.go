package compaction

// The results of a fold.
const (
	Success  = "success"
	Degraded = "degraded" // a step failed or the last resort was needed, but the history fits
	Failed   = "failed"   // nothing was stored
)

// An Event reports one fold. Its JSON is what post_compact hooks receive.
type Event struct {
	// ID names the boundary. It is empty if the fold failed.
	ID         string `json:"id"`
	Result     string `json:"result"`
	Trigger    string `json:"trigger"` // "auto" or "manual"
	Route      string `json:"route"`
	Model      string `json:"model"`
	DurationMS int64  `json:"duration_ms"`
	// Steps names the steps that changed something, in order.
	Steps []string `json:"steps"`
	// Reason says, in a few fixed words, why the result is not a success.
	Reason string `json:"reason,omitempty"`

	// The history as the client sent it, and as the boundary leaves it.
	TokensBefore   int `json:"tokens_before"`
	TokensAfter    int `json:"tokens_after"`
	MessagesBefore int `json:"messages_before"`
	MessagesAfter  int `json:"messages_after"`
	// Preserved lists the indexes of the messages that are kept word for word.
	Preserved []int `json:"preserved"`

	// Summary is derived from message text: keep it out of logs.
	Summary    string `json:"summary"`
	Checkpoint string `json:"checkpoint"`
	// Usage is what the fold's summary calls cost. A cached summary costs nothing.
	Usage Usage `json:"usage"`
	// SummaryModel is the model that Usage was spent on.
	SummaryModel string `json:"summary_model,omitempty"`

	// Conversation is an opaque label shared by the turns of one conversation.
	Conversation string `json:"-"`
	// Shadow reports that the fold was only worked out, not applied.
	Shadow bool `json:"-"`
	// Runs says what became of every message, in order.
	Runs []Run `json:"-"`
}

// Usage counts the tokens of summary calls.
type Usage struct {
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
}

// The fates of a message.
const (
	Kept   = "kept"
	Pruned = "pruned"
	Folded = "folded"
)

// A Run is a range of messages that met the same fate for the same reason.
type Run struct {
	From, To int // indexes; To is not included
	Fate     string
	Why      string // a few fixed words
	Tokens   int    // as received
}
