// Package recall finds the folded passages that a new user message asks about.
//
// [Asks] decides whether a message is worth a search, [NewIndex] indexes the
// folded text, and [Index.Quote] returns the best passages, ready to follow the
// message. Later turns must repeat a quote byte for byte, on any replica, so
// nothing here depends on map order, the clock or floating point.
package recall

import (
	"slices"
	"strings"
	"unsafe"
)

// A Source is the text of one folded message.
type Source struct {
	Number  int    // the message's position in the conversation, from 1
	Speaker string // "user" or "assistant"
	Name    string // the speaker's name, if the message has one
	Text    string
}

// An Index searches folded messages. It never changes once built, so it is
// safe for concurrent use.
type Index struct {
	sources  []Source
	passages []passage
	ids      map[string]int32 // a term's place in terms
	terms    []term
	stamps   []int             // the passages that are timestamps, in order
	names    map[string]string // what a question would call each named speaker
	length   int               // of all passages, in terms
	size     int
}

type passage struct {
	source     int32
	length     int32 // in terms
	start, end int   // in the source's text
}

type term struct {
	uses     []use // in conversation order
	passages int   // how many passages use it
}

// A use is one occurrence of a term.
type use struct {
	passage  int32
	previous int32 // the term before it, for phrases
}

// noTerm stands for a stop word, or for the start of a passage.
const noTerm = -1

// NewIndex indexes messages given in conversation order, in time linear in
// their length.
func NewIndex(folded []Source) *Index {
	x := &Index{sources: slices.Clone(folded), ids: map[string]int32{}, names: map[string]string{}}
	written := map[string]int32{} // stemming is the slow part, so each spelling is stemmed once
	for i, s := range x.sources {
		if _, ok := x.names[s.Name]; !ok {
			x.names[s.Name] = firstName(s.Name)
		}
		if timestamp(s.Text) != "" {
			x.stamps = append(x.stamps, len(x.passages))
		}
		for start, end := range split(s.Text) {
			x.add(passage{source: int32(i), start: start, end: end}, written)
		}
	}
	x.size = x.measure()
	return x
}

func firstName(name string) string {
	for w := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '_' || outsideName(r) }) {
		return lower(w)
	}
	return ""
}

func (x *Index) add(p passage, written map[string]int32) {
	text := x.text(p)
	if strings.TrimSpace(text) == "" {
		return
	}
	u := use{passage: int32(len(x.passages)), previous: noTerm}
	segment(text, func(w string) {
		id, ok := written[w]
		if !ok {
			id = x.intern(termOf(w))
			written[w] = id
		}
		if id == noTerm {
			return
		}
		t := &x.terms[id]
		if len(t.uses) == 0 || t.uses[len(t.uses)-1].passage != u.passage {
			t.passages++
		}
		t.uses = append(t.uses, u)
		u.previous = id
		p.length++
	})
	x.passages = append(x.passages, p)
	x.length += int(p.length)
}

func (x *Index) intern(t string) int32 {
	if t == "" {
		return noTerm
	}
	id, ok := x.ids[t]
	if !ok {
		id = int32(len(x.terms))
		x.ids[t] = id
		x.terms = append(x.terms, term{})
	}
	return id
}

func (x *Index) text(p passage) string { return x.sources[p.source].Text[p.start:p.end] }

// Size returns about how many bytes the index keeps alive, its sources' text included.
func (x *Index) Size() int { return x.size }

func (x *Index) measure() int {
	const mapEntry = 48 // a key, a value and the table's spare room
	n := bytesOf(x.sources) + bytesOf(x.passages) + bytesOf(x.terms) + bytesOf(x.stamps) + mapEntry*len(x.names)
	for _, s := range x.sources {
		n += len(s.Name) + len(s.Text)
	}
	for t, id := range x.ids {
		n += mapEntry + len(t) + bytesOf(x.terms[id].uses)
	}
	return n
}

func bytesOf[T any](s []T) int {
	var element T
	return cap(s) * int(unsafe.Sizeof(element))
}
