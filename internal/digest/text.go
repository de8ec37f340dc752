// Package digest writes what stands for folded messages, without a model: the
// user's own words, the exact values that were in play, and the files touched.
package digest

import (
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"
)

var fenceTag = regexp.MustCompile(`<(\s*/?\s*(?i:pleat))`)

// Fence wraps text in one of Pleat's tags, which the text cannot close or imitate.
func Fence(tag, attributes, text string) string {
	return enclose(tag, attributes, fenceTag.ReplaceAllString(text, "&lt;$1"))
}

func enclose(tag, attributes, safe string) string {
	if attributes != "" {
		attributes = " " + attributes
	}
	return "<pleat-" + tag + attributes + ">\n" + safe + "\n</pleat-" + tag + ">"
}

// Abridge cuts the middle out of text that is longer than size bytes, and says so.
func Abridge(text string, size int) string {
	const marker = 48
	if len(text) <= size+marker {
		return text
	}
	start, end := Prefix(text, size*3/5), suffix(text, size*2/5)
	// Whole lines read better, where that costs little.
	if i := strings.LastIndexByte(start, '\n'); i > len(start)*3/4 {
		start = start[:i]
	}
	if i := strings.IndexByte(end, '\n'); i >= 0 && i < len(end)/4 {
		end = end[i+1:]
	}
	return fmt.Sprintf("%s\n[… %d bytes cut here to save context …]\n%s", start, len(text)-len(start)-len(end), end)
}

// Placeholder stands for a tool's output, of which it keeps the first and last lines.
func Placeholder(output string) string {
	const edge = 160
	text := strings.TrimSpace(output)
	start := Prefix(text, edge)
	end := suffix(text[len(start):], edge)
	if i := strings.LastIndexByte(start, '\n'); i > 0 {
		start = start[:i]
	}
	if i := strings.IndexByte(end, '\n'); i >= 0 {
		end = end[i+1:]
	}
	return fmt.Sprintf("%s\n[… old output pruned to save context: it had %d lines, %d bytes …]\n%s",
		start, strings.Count(text, "\n")+1, len(output), end)
}

// Prefix returns at most n bytes from the start of s, in whole characters.
func Prefix(s string, n int) string {
	if n >= len(s) {
		return s
	}
	for back := 0; back < utf8.UTFMax-1 && n > 0 && !utf8.RuneStart(s[n]); back++ {
		n--
	}
	return s[:n]
}

func suffix(s string, n int) string { return s[len(Prefix(s, max(len(s)-n, 0))):] }
