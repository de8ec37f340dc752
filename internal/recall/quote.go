package recall

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxName   = 40 // characters of a speaker's name
	maxMisses = 4  // passages too long for what is left, before the budget counts as spent
)

// Quote returns the passages that best answer question, in conversation order,
// or "" if none matches well. The result has at most budget tokens by count.
//
//	#12 user Ana: Which port did we settle on?
//	#13 assistant: 8443, because
//	  the firewall blocks the rest.
//
// Only an attribution starts a line: further lines of a passage are indented.
func (x *Index) Quote(question string, budget int, count func(string) int) string {
	q := readQuestion(question)
	ranked, ours := x.rank(q)
	// Quotes are paid for on every turn until the next fold, so they get less
	// if the match may be chance, or the message is mostly about something else.
	if !ours || len(question) > maxQuestion {
		budget /= 2
	}
	dated := timeWords.in(q.text)
	var chosen []int
	left, misses := budget, 0
	for _, p := range ranked {
		next := []int{p}
		if i, isStamp := slices.BinarySearch(x.stamps, p); dated && !isStamp && i > 0 {
			next = []int{x.stamps[i-1], p} // "yesterday" is no answer without the day it was said
		}
		next = slices.DeleteFunc(next, func(p int) bool { return slices.Contains(chosen, p) })
		if cost := count(x.render(next)); cost <= left {
			chosen = append(chosen, next...)
			left -= cost
		} else if misses++; misses == maxMisses {
			break
		}
	}
	// Tokens need not add up across passages, so the whole is counted too.
	for ; len(chosen) > 0; chosen = chosen[:len(chosen)-1] {
		if quote := x.render(slices.Sorted(slices.Values(chosen))); count(quote) <= budget {
			return quote
		}
	}
	return ""
}

// render lays out passages given in conversation order. Those that follow each
// other in one message share an attribution, and "…" marks where a message goes on.
func (x *Index) render(passages []int) string {
	var lines []string
	for i := 0; i < len(passages); {
		p := x.passages[passages[i]]
		for i++; i < len(passages); i++ {
			next := x.passages[passages[i]]
			if next.source != p.source || next.start != p.end {
				break
			}
			p.end = next.end
		}
		s, text := x.sources[p.source], indent(x.text(p))
		if p.start > 0 {
			text = "… " + text
		}
		if p.end < len(s.Text) {
			text += " …"
		}
		lines = append(lines, attribution(s)+text)
	}
	return strings.Join(lines, "\n")
}

func attribution(s Source) string {
	name := []rune(strings.Join(strings.FieldsFunc(s.Name, outsideName), " "))
	who := s.Speaker + " " + string(name[:min(len(name), maxName)])
	return "#" + strconv.Itoa(s.Number) + " " + strings.TrimSpace(who) + ": "
}

func outsideName(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("-_.'", r)
}

// indent keeps quoted text from passing for another passage: no line of it
// starts at the margin, and one that opens like an attribution is escaped.
func indent(text string) string {
	var lines []string
	for line := range strings.FieldsFuncSeq(strings.TrimSpace(text), breaksLine) {
		body := strings.TrimLeftFunc(line, isBlank)
		if len(body) > 1 && body[0] == '#' && '0' <= body[1] && body[1] <= '9' {
			line = line[:len(line)-len(body)] + `\` + body
		}
		if body != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines, "\n  ")
}

func breaksLine(r rune) bool {
	return r != '\t' && (unicode.IsControl(r) || r == '\u2028' || r == '\u2029')
}

func isBlank(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
