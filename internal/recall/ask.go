package recall

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/uax29/v2/sentences"
)

const (
	maxMessage  = 2000 // bytes; a longer message brings its own context
	maxQuestion = 300  // bytes of a sentence that asks, or of a message that only asks
	maxLines    = 8    // more are a paste or a list of instructions
)

// Asks reports whether a user message may be asking about something said
// earlier. It is cheap, and needs no index.
func Asks(text string) bool { return len(readQuestion(text).terms) > 0 }

// A question is the part of a message that asks.
type question struct {
	text  string   // in lower case
	terms []string // what it is about, in order; none if the message does not ask
	names []string // the words that it writes with a capital, as names are
	ours  bool     // it says that it is about the conversation or the user
}

// readQuestion finds the sentences that point back at the conversation.
// Failing those, a message counts if it is little else than a question: a
// statement that ends in one is conversation, and needs no quotes.
func readQuestion(message string) question {
	message = strings.TrimSpace(message[len(timestamp(message)):])
	if len(message) > maxMessage || pasted(message) {
		return question{}
	}
	var back, plain string
	for _, s := range sentencesOf(message) {
		switch purposeOf(lower(s)) {
		case pointsBack:
			back += s + "\n"
		case inquires:
			plain += s + "\n"
		case other:
		}
	}
	switch {
	case back != "":
		if q := newQuestion(back, true); len(q.terms) > 0 {
			return q
		}
		return newQuestion(message, true) // "We picked a port. Do you remember?"
	case len(message) > maxQuestion, len(plain)*3 < len(message)*2:
		return question{}
	case len(plain) < len(message) && listener.in(lower(plain)): // "Nice! Do you go often?"
		return question{}
	}
	return newQuestion(plain, firstPerson.in(lower(plain)))
}

func newQuestion(text string, ours bool) question {
	q := question{text: lower(text), ours: ours}
	q.terms = termsOf(framing.remove(q.text))
	for sentence := range strings.Lines(text) {
		_, rest, _ := strings.Cut(sentence, " ")
		segment(rest, func(w string, _ class) {
			if first, _ := utf8.DecodeRuneInString(w); unicode.IsUpper(first) {
				name, _, _ := strings.Cut(strings.ReplaceAll(w, "’", "'"), "'")
				q.names = append(q.names, name)
			}
		})
	}
	return q
}

// sentencesOf splits a message as Unicode does, but not after a title or an initial.
func sentencesOf(message string) []string {
	var all []string
	start := 0
	for it := sentences.FromString(message); it.Next(); {
		s := strings.TrimSpace(message[start:it.End()])
		lastWord := s[strings.LastIndexByte(s, ' ')+1:]
		abbreviated := titles[lastWord] || len(lastWord) == 2 && lastWord[1] == '.' && unicode.IsUpper(rune(lastWord[0]))
		if !abbreviated || it.End() == len(message) {
			all = append(all, s)
			start = it.End()
		}
	}
	return all
}

type purpose uint8

const (
	other      purpose = iota
	inquires           // a question that the conversation may or may not answer
	pointsBack         // a question or request about the conversation
)

func purposeOf(sentence string) purpose {
	if len(sentence) > maxQuestion {
		return other
	}
	words := strings.TrimRightFunc(sentence, func(r rune) bool { return classify(r) == separator })
	ending, s := sentence[len(words):], "^"+words+"$"
	switch {
	case requests.in(s):
		return pointsBack
	case !strings.ContainsAny(ending, "?？؟") && !questionWords.in(s) && (ending != "" || !openings.in(s)):
		return other
	case references.in(s):
		return pointsBack
	case pleasantries.in(s), orders.in(s) && !telling.in(s):
		return other
	}
	return inquires
}

// pasted reports whether a message looks like code, a log or markup.
func pasted(message string) bool {
	lines, symbols := 0, 0
	for line := range strings.Lines(message) {
		if strings.TrimSpace(line) != "" {
			lines++
		}
	}
	for _, r := range message {
		if strings.ContainsRune("{}[]<>=|\\;\t", r) {
			symbols++
		}
	}
	return lines > maxLines || symbols > 3 && symbols*25 > len(message) || strings.Contains(message, "```")
}
