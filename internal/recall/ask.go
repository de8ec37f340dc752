package recall

import (
	"slices"
	"strings"

	"github.com/clipperhouse/uax29/v2/sentences"
)

const maxQuestion = 300

// Asks reports whether a user message may be asking about something said
// earlier. It is cheap, and needs no index.
func Asks(text string) bool {
	if len(text) > maxQuestion || strings.Contains(text, "```") {
		return false
	}
	asking := 0
	for it := sentences.FromString(lower(text)); it.Next(); {
		s := it.Value()
		if slices.ContainsFunc(cues, func(cue string) bool { return strings.Contains(s, cue) }) {
			return true
		}
		if strings.ContainsAny(s, "?？") && len(termsOf(s)) > 0 {
			asking += len(s)
		}
	}
	return asking*3 > len(text)*2
}
