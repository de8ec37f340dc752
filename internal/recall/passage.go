package recall

import (
	"iter"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/sentences"
)

// A passage of a long message has between minPassage and maxPassage bytes:
// enough to make sense alone, and few enough that many fit in a budget.
const (
	minPassage = 160
	maxPassage = 560
)

var bracketedDate = regexp.MustCompile(`^\[[^\]\n]{0,40}\b(?:19|20)\d\d\b[^\]\n]{0,40}\]\s?`)

// timestamp returns the date in brackets that opens text, or "". Apps add one
// because the APIs have no field for when a message was sent.
func timestamp(text string) string {
	if !strings.HasPrefix(text, "[") {
		return ""
	}
	return bracketedDate.FindString(text)
}

// split yields the byte ranges of text's passages, which together cover it.
// A timestamp is a passage of its own.
func split(text string) iter.Seq2[int, int] {
	return func(yield func(start, end int) bool) {
		start := len(timestamp(text))
		if start > 0 && !yield(0, start) {
			return
		}
		for start < len(text) {
			end := start + firstPassage(text[start:])
			if !yield(start, end) {
				return
			}
			start = end
		}
	}
}

// firstPassage returns the length of text's first passage. It ends at a
// paragraph if it can, or else at a sentence, a word or a character.
func firstPassage(text string) int {
	if len(text) <= maxPassage {
		return len(text)
	}
	end := min(maxPassage, len(text)-minPassage)
	for back := 1; back < utf8.UTFMax && !utf8.RuneStart(text[end]); back++ {
		end--
	}
	window := text[:end]
	if i := strings.LastIndex(window, "\n\n"); i >= minPassage {
		return i + 2
	}
	lastSentence := 0
	for it := sentences.FromString(window); it.Next(); {
		lastSentence = it.Start()
	}
	if lastSentence >= minPassage {
		return lastSentence
	}
	if i := strings.LastIndexByte(window, ' '); i >= minPassage {
		return i + 1
	}
	return end
}
