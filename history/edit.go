package history

import (
	"bytes"
	"cmp"
	"slices"
)

// An Editor changes parts of a message and leaves every other byte as it was.
// Each part may be changed once. A change that a part's place does not allow
// is not made.
type Editor struct {
	m       *Message
	splices []splice
	added   []addition
}

// A splice replaces a span. With nothing to put there, it removes a list
// element or an object member.
type splice struct {
	span
	with []byte
}

// An addition is a JSON string of text, or else one element of a content list.
type addition struct{ text, element []byte }

// Edit starts a change to the message.
func (m *Message) Edit() *Editor { return &Editor{m: m} }

// SetText replaces the text of a Text part.
func (e *Editor) SetText(p *Part, text string) {
	if !p.literal.empty() {
		e.splices = append(e.splices, splice{p.literal, quote(text)})
	}
}

// Replace puts a text part in place of text or media.
func (e *Editor) Replace(p *Part, text string) {
	if p.Kind == Text {
		e.SetText(p, text)
	} else if p.Kind != Reasoning && !p.whole.empty() {
		e.splices = append(e.splices, splice{p.whole, e.m.dialect.textElement(quote(text))})
	}
}

// Remove takes a part out, and reports whether it could.
func (e *Editor) Remove(p *Part) bool {
	if p.whole.empty() {
		return false
	}
	e.splices = append(e.splices, splice{span: p.whole})
	return true
}

// Append adds a paragraph to the end of a user message.
func (e *Editor) Append(text string) { e.added = append(e.added, addition{text: quote(text)}) }

// AppendContent adds what another user message says, byte for byte, with its
// media but without its tool results.
func (e *Editor) AppendContent(from *Message) {
	if raw := from.Raw[from.content.start:from.content.end]; bytes.HasPrefix(raw, []byte{'"'}) {
		e.added = append(e.added, addition{text: raw})
	}
	for _, s := range from.own {
		e.added = append(e.added, addition{element: from.Raw[s.start:s.end]})
	}
}

// Bytes returns the changed message, or nil if nothing was changed.
func (e *Editor) Bytes() []byte {
	if len(e.splices) == 0 && len(e.added) == 0 {
		return nil
	}
	slices.SortFunc(e.splices, func(a, b splice) int { return cmp.Compare(a.start, b.start) })
	raw, content := e.m.Raw, e.m.content
	if len(e.added) == 0 {
		return e.apply(nil, span{0, len(raw)})
	}
	if content.empty() { // the last of duplicate keys wins, so a null content does no harm
		return slices.Concat(raw[:len(raw)-1], []byte(`,"content":`), e.extend([]byte(`""`)), []byte{'}'})
	}
	out := e.apply(nil, span{0, content.start})
	out = append(out, e.extend(e.apply(nil, content))...)
	return e.apply(out, span{content.end, len(raw)})
}

// apply appends a range of the message, with the splices that lie in it.
func (e *Editor) apply(out []byte, within span) []byte {
	const space = " \t\r\n"
	raw, at := e.m.Raw, within.start
	for _, s := range e.splices {
		if s.start < at || s.end > within.end {
			continue
		}
		out, at = append(append(out, raw[at:s.start]...), s.with...), s.end
		if s.with != nil {
			continue
		}
		// One comma goes with what is removed: the next, or else the one before.
		if rest := bytes.TrimLeft(raw[at:], space); rest[0] == ',' {
			at = len(raw) - len(rest) + 1
		} else {
			out = bytes.TrimSuffix(bytes.TrimRight(out, space), []byte{','})
		}
	}
	return append(out, raw[at:within.end]...)
}

// extend returns content with the additions. A string stays a string if it can,
// since some servers take nothing else.
func (e *Editor) extend(content []byte) []byte {
	added := e.added
	if content[0] == '"' {
		for len(added) > 0 && added[0].text != nil {
			content, added = joinStrings(content, added[0].text), added[1:]
		}
		if len(added) == 0 {
			return content
		}
		content = slices.Concat([]byte{'['}, e.m.dialect.textElement(content), []byte{']'})
	} else if content[0] != '[' {
		content = slices.Concat([]byte{'['}, content, []byte{']'})
	}
	content = bytes.TrimRight(content[:len(content)-1], " \t\r\n")
	for _, a := range added {
		if len(content) > 1 {
			content = append(content, ',')
		}
		if a.text != nil {
			a.element = e.m.dialect.textElement(a.text)
		}
		content = append(content, a.element...)
	}
	return append(content, ']')
}

func joinStrings(a, b []byte) []byte {
	if len(a) == len(`""`) {
		return b
	}
	return slices.Concat(a[:len(a)-1], []byte(`\n\n`), b[1:])
}

func (d Dialect) textElement(literal []byte) []byte {
	return slices.Concat([]byte(`{"type":"`+grammars[d].textType+`","text":`), literal, []byte{'}'})
}

// NewUser returns a user message with the given text.
func (d Dialect) NewUser(text string) *Message {
	m, err := d.Decode(slices.Concat([]byte(`{"role":"user","content":`), quote(text), []byte{'}'}))
	if err != nil {
		panic(err)
	}
	return m
}
