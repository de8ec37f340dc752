package main

import (
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

func comma(n int) string { return humanize.Comma(int64(n)) }

// counted returns a number with its noun, such as "1 fold" or "1,200 tokens".
func counted(n int, noun string) string { return comma(n) + " " + english.PluralWord(n, noun, "") }

// printable keeps text from elsewhere from breaking a line or driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return ' '
	}, text)
}
