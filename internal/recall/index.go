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
	stamps   []int             // the passages that are timestamps, in order
	names    map[string]string // what a question would call each named speaker
	ids      map[string]int32  // a term's place in terms
	terms    []span
	uses     []use // by term, then in conversation order
}

type passage struct {
	source     int32
	length     int32 // in terms
	start, end int   // in the source's text
}

// A span is a term's part of Index.uses.
type span struct{ start, end int32 }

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
	b := builder{
		Index:   &Index{sources: slices.Clone(folded), names: map[string]string{}, ids: map[string]int32{}},
		written: map[string]int32{},
	}
	for i, s := range folded {
		if _, ok := b.names[s.Name]; !ok {
			b.names[s.Name] = firstName(s.Name)
		}
		if timestamp(s.Text) != "" {
			b.stamps = append(b.stamps, len(b.passages))
		}
		for start, end := range split(s.Text) {
			b.add(passage{source: int32(i), start: start, end: end})
		}
	}
	b.invert()
	return b.Index
}

type builder struct {
	*Index
	written  map[string]int32 // the term for each spelling, as stemming is slow
	sequence []int32          // the terms of every passage, in order
}

func (b *builder) add(p passage) {
	text := b.text(p)
	if strings.TrimSpace(text) == "" {
		return
	}
	segment(text, func(s string, c class) {
		if id := b.idOf(s, c); id != noTerm {
			b.sequence = append(b.sequence, id)
			p.length++
		}
	})
	b.passages = append(b.passages, p)
}

func (b *builder) idOf(s string, c class) int32 {
	if c != word {
		return b.intern(s)
	}
	id, ok := b.written[s]
	if !ok {
		id = b.intern(termOf(s))
		b.written[s] = id
	}
	return id
}

func (b *builder) intern(term string) int32 {
	if term == "" {
		return noTerm
	}
	id, ok := b.ids[term]
	if !ok {
		id = int32(len(b.ids))
		b.ids[term] = id
	}
	return id
}

// invert sorts the sequence by term, by counting.
func (b *builder) invert() {
	b.terms = make([]span, len(b.ids))
	for _, id := range b.sequence {
		b.terms[id].end++
	}
	var start int32
	for id, count := range b.terms {
		b.terms[id] = span{start, start}
		start += count.end
	}
	b.uses = make([]use, len(b.sequence))
	rest := b.sequence
	for i, p := range b.passages {
		u := use{passage: int32(i), previous: noTerm}
		for _, id := range rest[:p.length] {
			b.uses[b.terms[id].end] = u
			b.terms[id].end++
			u.previous = id
		}
		rest = rest[p.length:]
	}
}

// usesOf returns the uses of a term in conversation order, and how many passages they are in.
func (x *Index) usesOf(term string) (uses []use, passages int) {
	id, ok := x.ids[term]
	if !ok {
		return nil, 0
	}
	uses = x.uses[x.terms[id].start:x.terms[id].end]
	for i, u := range uses {
		if i == 0 || u.passage != uses[i-1].passage {
			passages++
		}
	}
	return uses, passages
}

func (x *Index) text(p passage) string { return x.sources[p.source].Text[p.start:p.end] }

// Size returns about how many bytes the index keeps alive, its sources' text included.
func (x *Index) Size() int {
	const mapEntry = 48 // a short key, a value and the table's spare room
	n := bytesOf(x.sources) + bytesOf(x.passages) + bytesOf(x.stamps) + bytesOf(x.terms) + bytesOf(x.uses) +
		mapEntry*(len(x.names)+len(x.ids))
	for _, s := range x.sources {
		n += len(s.Name) + len(s.Text)
	}
	return n
}

func bytesOf[T any](s []T) int {
	var element T
	return cap(s) * int(unsafe.Sizeof(element))
}
