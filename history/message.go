// Package history reads the request bodies of LLM APIs into one
// dialect-neutral model, and writes them back by splicing the original bytes,
// so that whatever it does not understand survives unchanged.
//
// Start with [Parse] and [Message].
package history

import (
	"iter"
	"strings"
)

// A Role says who a message is from.
type Role uint8

// The roles. A message that holds only tool results has role Tool, whatever
// its dialect calls it.
const (
	Other     Role = iota // not understood; stays with the message before it
	System                // system and developer messages
	User                  // the person or application
	Assistant             // any model output: text, calls or reasoning
	Tool                  // tool results
	Pinned                // provider state that stays in the history as it is
)

func (r Role) String() string {
	return [...]string{"other", "system", "user", "assistant", "tool", "pinned"}[r]
}

// A Kind is the type of a [Part].
type Kind uint8

// The kinds of part.
const (
	Text      Kind = iota
	Call           // a tool call; Text holds its arguments
	Result         // a tool result; Parts holds its content
	Reasoning      // Text holds what is readable of it
	Image
	File   // audio, video or a binary document
	Opaque // not understood; Text holds its readable values
)

// A Message is one element of a request's history. In the Responses API that
// is an item, so one model output can be several messages.
type Message struct {
	Role  Role
	Name  string // the speaker's name, if the client gave one
	Parts []Part
	// Raw is the message's JSON. It aliases the request body.
	Raw []byte
	// NeedsReasoning marks an output that the provider accepts only together
	// with the reasoning message that preceded it.
	NeedsReasoning bool

	dialect Dialect
	hides   string // why this message makes the history unreadable, if it does
	content span   // the value that holds the speaker's own parts
	own     []span // the elements of content that are not tool results
}

// A Part is one piece of a message's content.
type Part struct {
	Kind Kind
	// Signed marks reasoning that the provider verifies when it comes back.
	Signed bool
	Text   string
	// ID pairs a Call with its Result. It may be empty or repeat.
	ID string
	// Name is the tool's name on a Call, and the dialect's type on a File or Opaque part.
	Name  string
	Parts []Part
	// Source is the URL, data URL, base64 data or file id of an Image or File,
	// still JSON-escaped. It aliases the request body.
	Source []byte
	// Detail is the resolution that the client asked for an Image.
	Detail string
	// Sealed is the number of bytes of ciphertext in a Reasoning or Opaque part.
	Sealed int

	whole   span // the list element or object member; empty if it cannot be removed
	literal span // the JSON string that holds Text; empty if it cannot be rewritten
}

// A span is a range of bytes.
type span struct{ start, end int }

func (s span) empty() bool { return s.start == s.end }

// Text returns what the speaker wrote: no calls, results or reasoning.
func (m *Message) Text() string { return joinText(m.Parts) }

// Output returns the text of a Result.
func (p *Part) Output() string { return joinText(p.Parts) }

// All yields the message's top-level parts of one kind.
func (m *Message) All(kind Kind) iter.Seq[*Part] {
	return func(yield func(*Part) bool) {
		for i := range m.Parts {
			if m.Parts[i].Kind == kind && !yield(&m.Parts[i]) {
				return
			}
		}
	}
}

// Media yields the message's images and files, those in tool results too.
func (m *Message) Media() iter.Seq[*Part] {
	return func(yield func(*Part) bool) { walkMedia(m.Parts, yield) }
}

func walkMedia(parts []Part, yield func(*Part) bool) bool {
	for i := range parts {
		p := &parts[i]
		if (p.Kind == Image || p.Kind == File) && !yield(p) || !walkMedia(p.Parts, yield) {
			return false
		}
	}
	return true
}

// Has reports whether the message has a top-level part of one kind.
func (m *Message) Has(kind Kind) bool {
	for range m.All(kind) {
		return true
	}
	return false
}

func joinText(parts []Part) string {
	texts := make([]string, 0, 4)
	for i := range parts {
		if p := &parts[i]; p.Kind == Text && p.Text != "" {
			texts = append(texts, p.Text)
		}
	}
	return strings.Join(texts, "\n")
}
