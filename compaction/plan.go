package compaction

import (
	"maps"
	"slices"

	"github.com/pleat/pleat/history"
)

// A plan says how to shorten a history. It names messages by their ordinals,
// and holds no text from beyond the position at which it was made: what it
// asks of later messages is done to each request's own bytes.
//
// Plans are stored. A field's JSON name and meaning must not change.
type plan struct {
	// Cut is where the kept tail starts, or 0 if nothing is folded.
	Cut int `json:"cut,omitzero"`
	// Replacement is what a custom compactor put between the head and Cut.
	Replacement []replacement `json:"replacement,omitzero"`
	// Custom reports that a custom compactor, not the digest, speaks for what is folded.
	Custom bool `json:"custom,omitzero"`
	// SystemFrom is where folded system messages start to be kept.
	SystemFrom int `json:"system_from,omitzero"`
	// Carry is the folded user message that follows the digest, or 0.
	Carry  int          `json:"carry,omitzero"`
	Edits  map[int]edit `json:"edits,omitzero"`
	Digest string       `json:"digest,omitzero"`
	// Summary builds on Prior, which lets a manual fold write it again.
	Summary summary `json:"summary,omitzero"`
	Prior   summary `json:"prior,omitzero"`
	// Commands reports that this agent returns command output as user messages.
	Commands bool `json:"commands,omitzero"`
	// Signed reasoning before SignedFrom is removed.
	SignedFrom int `json:"signed_from,omitzero"`
	// User messages from RecallFrom on get up to RecallBudget tokens of quotes,
	// as long as all from the digest to the quote stays within RecallRoom.
	RecallFrom   int `json:"recall_from,omitzero"`
	RecallBudget int `json:"recall_budget,omitzero"`
	RecallRoom   int `json:"recall_room,omitzero"`
	// Drafted is the position of the newest draft that this plan has taken in.
	Drafted int `json:"drafted,omitzero"`
}

// A summary covers the messages before Through.
type summary struct {
	Text    string `json:"text"`
	Through int    `json:"through"`
}

// A replacement is a compactor's own message if Raw is set, and else one that it kept.
type replacement struct {
	Ordinal int    `json:"ordinal,omitzero"`
	Raw     []byte `json:"raw,omitzero"`
}

// An edit shortens one message.
type edit struct {
	// Pruned lists the tool results, by their order in the message, that a placeholder stands for.
	Pruned []int `json:"pruned,omitzero"`
	// OutputCap and TextCap are the bytes left of each tool result and of the user's text.
	OutputCap int  `json:"output_cap,omitzero"`
	TextCap   int  `json:"text_cap,omitzero"`
	NoMedia   bool `json:"no_media,omitzero"`
}

func (p plan) clone() plan {
	edits := make(map[int]edit, len(p.Edits))
	maps.Copy(edits, p.Edits)
	p.Edits = edits
	return p
}

// replaces reports whether a custom compactor kept the message with an ordinal.
func (p *plan) replaces(ordinal int) bool {
	return slices.ContainsFunc(p.Replacement, func(r replacement) bool { return r.Raw == nil && r.Ordinal == ordinal })
}

// keptAmongFolded reports whether a message before the cut stays all the same.
func (p *plan) keptAmongFolded(it *history.Item) bool {
	return it.Role == history.Pinned || it.Role == history.System && it.Ordinal >= p.SystemFrom
}
