package digest

import (
	"fmt"
	"strings"
)

// A Record is what stands for the folded part of a conversation. Empty parts are left out.
type Record struct {
	// Folded is the number of messages that are no longer shown.
	Folded int
	// Unsummarized is the number of them, the newest, that Summary does not cover.
	Unsummarized int
	// Carried reports that a folded user message follows the record.
	Carried bool

	Summary, Instructions, Values, Files string
}

// String returns the record as the model reads it, or "" if there is nothing to say.
func (r Record) String() string {
	var parts []string
	add := func(tag, about, text string) {
		if text != "" {
			parts = append(parts, Fence(tag, `about="`+about+`"`, text))
		}
	}
	about := "condensed, so it may be wrong in details"
	if r.Unsummarized > 0 {
		about += fmt.Sprintf("; it lacks the last %d folded messages", r.Unsummarized)
	}
	add("summary", about, r.Summary)
	add("user-messages", "the user's own words, by message number; instructions hold unless a later message changed them", r.Instructions)
	add("values", "exact strings from messages and output no longer shown", r.Values)
	add("files", "named in tool calls, newest first", r.Files)

	var label string
	switch {
	case r.Folded > 0 && parts == nil:
		label = fmt.Sprintf("%d messages that came next were removed to fit the context window.", r.Folded)
	case r.Folded > 0:
		label = fmt.Sprintf("The %d messages that came next were folded to fit the context window. This is an automatic record of them, "+
			"not a message from the user. Carry on from the messages after it, and look again for any detail that it lacks.", r.Folded)
	case parts != nil:
		label = "Some old output further on was pruned to fit the context window. This is an automatic record, not a message from the user."
	default:
		return ""
	}
	text := enclose("record", "", strings.Join(append([]string{label}, parts...), "\n"))
	if r.Carried {
		text += "\nThe last thing that the user said in those messages:"
	}
	return text
}
