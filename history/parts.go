package history

import (
	"bytes"
	"slices"
	"strings"
)

// A partReader appends what one element of a content list stands for.
type partReader func(parts []Part, element value) []Part

// readContent reads content that is a string or a list of parts.
func readContent(parts []Part, content value, read partReader) []Part {
	switch {
	case content.is('"'):
		return append(parts, textPart(content, span{}))
	case content.is('['):
		for element := range content.children() {
			parts = read(parts, element)
		}
	case content.present():
		parts = append(parts, opaquePart(content))
	}
	return parts
}

// readOwnContent reads a message's content and notes where it is, for edits.
func (m *Message) readOwnContent(content value, read partReader) {
	m.content = content.span()
	m.Parts = readContent(m.Parts, content, func(parts []Part, element value) []Part {
		before := len(parts)
		if parts = read(parts, element); len(parts) == before || parts[before].Kind != Result {
			m.own = append(m.own, element.span())
		}
		return parts
	})
}

func textPart(literal value, whole span) Part {
	p := Part{Kind: Text, Text: literal.text(), whole: whole}
	if literal.is('"') {
		p.literal = literal.span()
	}
	return p
}

// opaquePart keeps what is readable in a value that no dialect rule covers.
func opaquePart(v value) Part {
	p := Part{Kind: Opaque, Name: v.get("type").text()}
	var text strings.Builder
	p.readLeaves(&text, v)
	p.Text = text.String()
	return p
}

func (p *Part) readLeaves(text *strings.Builder, v value) {
	children := slices.Collect(v.children())
	slices.SortStableFunc(children, func(a, b value) int { return bytes.Compare(a.key(), b.key()) })
	for _, child := range children {
		switch key := string(child.key()); {
		case key == "cache_control" || key == "prompt_cache_breakpoint" || key == "id" || key == "status":
		case strings.HasPrefix(key, "encrypted") || key == "signature" || key == "data" && v.get("type").text() != "text",
			bytes.HasPrefix(child.escaped(), []byte("data:")):
			p.Sealed += len(child.raw())
		default:
			p.readLeaves(text, child)
		}
	}
	if len(children) > 0 || !v.present() {
		return
	}
	if v.is('"') {
		text.WriteString(v.text())
	} else {
		text.Write(canonical(v.raw()))
	}
	text.WriteByte('\n')
}

func roleNamed(name string) Role {
	switch name {
	case "system", "developer":
		return System
	case "user":
		return User
	case "assistant":
		return Assistant
	case "tool", "function":
		return Tool
	}
	return Other
}

// openAIFailure is the error shape of both OpenAI dialects.
func openAIFailure(status int, code, message string) any {
	type detail struct {
		Message string  `json:"message"`
		Type    string  `json:"type"`
		Param   *string `json:"param"`
		Code    string  `json:"code"`
	}
	kind := "invalid_request_error"
	if status >= 500 {
		kind = "server_error"
	}
	return struct {
		Error detail `json:"error"`
	}{detail{Message: message, Type: kind, Code: code}}
}
