package digest

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/pleat/pleat/history"
)

// An Entry is one message of a conversation.
type Entry struct {
	*history.Message
	// Number is its place in the conversation, from 1.
	Number int
	// Output marks tool results and command output, whichever role they came in.
	Output bool
}

// A Ledger ranks the exact values of a conversation by how likely the model is
// to need them again.
type Ledger struct {
	ranked []*value
	count  func(string) int
}

type value struct {
	text   string
	kind   kind
	source string // the call or speaker that it first came from
	order  int    // of first appearance
	seenIn []int  // message numbers
	score  float64
	tokens int
}

// What a mention counts for. A value that the model or the user wrote is far
// likelier to come back than one of hundreds in a listing.
const (
	outputWeight  = 0.4
	crowded       = 30   // values; past this, each one in an output or a paste counts for less
	halfLife      = 50   // messages
	lastingWeight = 0.25 // however old
)

// usefulness weighs a value by its form, against the room that it takes.
func usefulness(v *value) float64 {
	weight := 1.0
	switch text := v.text; {
	case len(text) <= 5 && isDigit(text[0]) || v.kind == idValue && strings.Trim(text, "0123456789") != "" && strings.Trim(text, "0123456789.") == "":
		weight = 0.15 // a line number or a measurement says little without its sentence
	case v.kind == pathValue && strings.Count(text, "/") == 1 && !strings.ContainsAny(text, "._-"):
		weight = 0.3 // most likely two words, as in and/or
	}
	size := len(v.text) + 8
	for i := range len(v.text) {
		if isDigit(v.text[i]) { // random characters take more tokens
			size += 2
		}
	}
	return weight / float64(size)
}

// NewLedger reads entries, oldest first. count counts a text's tokens.
func NewLedger(entries []Entry, count func(string) int) *Ledger {
	l := &Ledger{count: count}
	byText := map[string]*value{}
	calls := map[string]*history.Part{}
	var mentioned []*value
	for n, e := range entries {
		mentioned = mentioned[:0]
		for i := range e.Parts {
			source := sourceOf(e, &e.Parts[i], calls)
			for text := range texts(e.Parts[i : i+1]) {
				for word, k := range scan(text) {
					v := byText[word]
					if v == nil {
						v = &value{text: word, kind: k, source: source, order: len(l.ranked)}
						byText[word], l.ranked = v, append(l.ranked, v)
					}
					if n := len(v.seenIn); n == 0 || v.seenIn[n-1] != e.Number {
						v.seenIn, mentioned = append(v.seenIn, e.Number), append(mentioned, v)
					}
				}
			}
		}
		weight := lastingWeight + halfLife/float64(halfLife+len(entries)-n)
		if e.Role != history.Assistant {
			weight *= math.Sqrt(crowded / float64(max(len(mentioned), crowded)))
		}
		if e.Output {
			weight *= outputWeight
		}
		for _, v := range mentioned {
			v.score += weight
		}
	}
	for _, v := range l.ranked {
		v.score *= usefulness(v)
	}
	slices.SortStableFunc(l.ranked, func(a, b *value) int { return cmp.Compare(b.score, a.score) })
	return l
}

// sourceOf says where a part's values come from. It keeps calls up to date.
func sourceOf(e Entry, p *history.Part, calls map[string]*history.Part) string {
	switch {
	case p.Kind == history.Call:
		calls[p.ID] = p
	case p.Kind == history.Result && calls[p.ID] != nil:
		const size = 48
		call, about := calls[p.ID], ""
		for _, argument := range arguments(call.Text) {
			if len(argument) > size && classify(argument) == pathValue && !strings.Contains(argument, " ") {
				argument = path.Base(argument)
			}
			if about != "" && len(about)+len(argument) > size {
				break
			}
			about = strings.TrimSpace(about + " " + oneLine(argument, size))
		}
		return fmt.Sprintf("%s(%s)", oneLine(call.Name, 64), about)
	case e.Output:
		return "command output"
	}
	return "the " + e.Role.String()
}

func oneLine(s string, size int) string {
	line := strings.Join(strings.Fields(Prefix(s, size)), " ")
	if len(s) > size {
		line += "…"
	}
	return line
}

// Values lays out the best values that no shown message holds, in at most budget tokens.
func (l *Ledger) Values(shown func(number int) bool, budget int) string {
	var chosen []*value
	sources := map[string]bool{}
	covered, paid := map[string]bool{}, map[string]int{}
	budget -= 12 // the labels of the kinds
	for _, v := range l.ranked {
		if budget < 4 {
			break
		}
		if covered[v.text] || slices.ContainsFunc(v.seenIn, shown) {
			continue
		}
		if v.tokens == 0 {
			v.tokens = l.count(" " + v.text)
		}
		cost := v.tokens
		if v.kind == idValue && !sources[v.source] {
			cost += l.count(v.source) + 3
		}
		if cost > budget {
			budget-- // so that the search for a last small value ends
			continue
		}
		budget -= cost
		chosen, sources[v.source] = append(chosen, v), sources[v.source] || v.kind == idValue
		paid[v.text] = v.tokens
		for part := range readOff(v.text) {
			covered[part], budget = true, budget+paid[part]
			delete(paid, part)
		}
	}
	return layOut(slices.DeleteFunc(chosen, func(v *value) bool { return covered[v.text] }))
}

// readOff yields the values that can be read off a longer one, as a file's name can off its path.
func readOff(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range len(text) {
			if (text[i] == '/' || text[i] == '.') && (!yield(text[:i]) || !yield(text[i+1:])) {
				return
			}
		}
	}
}

func layOut(values []*value) string {
	slices.SortFunc(values, func(a, b *value) int {
		if a.kind == idValue && b.kind == idValue { // as they came, so that those of one record stay together
			return cmp.Compare(a.order, b.order)
		}
		return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.text, b.text))
	})
	var labels []string
	lines := map[string][]string{}
	for _, v := range values {
		label := [...]string{pathValue: "Paths and URLs", nameValue: "Names", idValue: "From " + v.source}[v.kind]
		if lines[label] == nil {
			labels = append(labels, label)
		}
		lines[label] = append(lines[label], v.text)
	}
	for i, label := range labels {
		labels[i] = label + ": " + strings.Join(lines[label], " ")
	}
	return strings.Join(labels, "\n")
}
