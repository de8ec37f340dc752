// Package display writes numbers and untrusted text for people to read.
package display

import (
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// Commas writes n with its thousands set apart: 1,200.
func Commas(n int) string { return humanize.Comma(int64(n)) }

// Count writes a number with its noun, such as "1 fold" or "1,200 tokens".
func Count(n int, noun string) string { return Commas(n) + " " + english.PluralWord(n, noun, "") }

// Printable puts substitute in place of each character that could drive a
// terminal, break a line or reorder it.
func Printable(text string, substitute rune) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return substitute
	}, text)
}
