package transcript

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pleat/pleat/history"
)

const expectedRoles = `a "role" is system, developer, user, assistant or tool`

// A conversation is a request body, or messages that came without one.
type conversation struct {
	body     []byte
	fields   object // of the body
	messages []jsontext.Value
}

func (c *conversation) requestBody(d history.Dialect) []byte {
	if c.body != nil {
		return c.body
	}
	body := fmt.Appendf(nil, `{%q:[`, d.ListKey())
	for _, m := range c.messages {
		body = append(append(body, m...), ',')
	}
	return append(body[:len(body)-1], "]}"...)
}

// longest returns the conversation in text that has the most messages; of
// equals, the last.
func longest(text []byte) (*conversation, error) {
	var found finder
	if err := found.read(jsontext.NewDecoder(bytes.NewBuffer(text), lenient...), text); err != nil {
		return nil, err
	}
	if len(found.best.messages) == 0 {
		return nil, errors.New("no messages; expected a request body, a list of messages, or JSON Lines of either")
	}
	return &found.best, nil
}

type finder struct{ best conversation }

func (f *finder) offer(c conversation) {
	if len(c.messages) > 0 && len(c.messages) >= len(f.best.messages) {
		f.best = c
	}
}

// read takes records up to the end of the text, or of the list that dec is in.
func (f *finder) read(dec *jsontext.Decoder, text []byte) error {
	var run records
	for dec.PeekKind() != ']' || dec.StackDepth() == 0 {
		start := len(text) - len(bytes.TrimLeft(text[dec.InputOffset():], ", \t\r\n"))
		if dec.PeekKind() == '[' && dec.StackDepth() == 0 {
			if err := f.readList(dec, text); err != nil {
				return err
			}
			continue
		}
		value, err := dec.ReadValue()
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return syntaxFault(err, start)
		}
		run.add(f, text[start:start+len(value)], start)
	}
	// A log has records of other kinds too. Among bare messages, one is a mistake.
	switch {
	case len(run.logged) > 0:
		f.offer(conversation{messages: run.logged})
	case run.stray != nil && !run.hasBody:
		return run.stray
	default:
		f.offer(conversation{messages: run.bare})
	}
	return run.foreign
}

func (f *finder) readList(dec *jsontext.Decoder, text []byte) error {
	if _, err := dec.ReadToken(); err != nil {
		return err
	}
	if err := f.read(dec, text); err != nil {
		return err
	}
	if _, err := dec.ReadToken(); err != nil {
		return syntaxFault(err, int(dec.InputOffset()))
	}
	return nil
}

// records sorts the values of one list or file.
type records struct {
	bare, logged []jsontext.Value // messages, as they are and from inside log records
	hasBody      bool
	stray        error // the first value that holds neither a body nor a message
	foreign      error // the first message in a format that no dialect has
}

// envelopes are the keys under which logs keep a request body or a message.
var envelopes = []string{"request", "request_body", "body", "message", "payload"}

func (r *records) add(f *finder, value jsontext.Value, offset int) {
	if !r.open(f, value, offset, 0) && r.stray == nil {
		r.stray = &fault{offset, `neither a message (it has no "role") nor a request body (it has no list under "messages" or "input")`}
	}
}

// open files the body or message in value, and reports whether there was one.
func (r *records) open(f *finder, value jsontext.Value, offset, depth int) bool {
	const maxDepth = 2 // as in {"request": {"body": {…}}}
	fields := objectIn(value)
	switch list := fields.history(); {
	case fields.isMessage():
		if m, err := history.Chat.Decode(value); err == nil && m.Role == history.Other && fields.has("role") && r.foreign == nil {
			r.foreign = &fault{offset, fmt.Sprintf("unknown role %.40q; %s", fields.text("role"), expectedRoles)}
		}
		if depth == 0 {
			r.bare = append(r.bare, value)
		} else {
			r.logged = append(r.logged, value)
		}
		return true
	case list != nil:
		r.hasBody = true
		f.offer(conversation{body: value, fields: fields, messages: list})
		return true
	case depth == maxDepth:
		return false
	}
	for _, key := range envelopes {
		inner := fields[key]
		if inner.Kind() == '"' { // JSON logged as a string
			inner = jsontext.Value(fields.text(key))
		}
		if r.open(f, inner, offset, depth+1) {
			return true
		}
	}
	return false
}

// An object is a JSON object whose members are not decoded yet.
type object map[string]jsontext.Value

// decoded returns value as a T, or the zero T if it is something else.
func decoded[T any](value jsontext.Value) (result T) {
	if len(value) == 0 || json.Unmarshal(value, &result, lenient...) != nil {
		var zero T
		return zero
	}
	return result
}

func objectIn(value jsontext.Value) object { return decoded[object](value) }

func (o object) has(key string) bool { return len(o[key]) > 0 && o[key].Kind() != 'n' }

func (o object) text(key string) string { return decoded[string](o[key]) }

// history returns the messages of a request body, or nil if o is not one.
func (o object) history() []jsontext.Value {
	switch input := o[history.Responses.ListKey()]; {
	case o.has(history.Chat.ListKey()):
		return decoded[[]jsontext.Value](o[history.Chat.ListKey()])
	case input.Kind() == '"':
		return []jsontext.Value{input}
	default:
		return decoded[[]jsontext.Value](input)
	}
}

func (o object) isMessage() bool { return o.has("role") || isItem(o.text("type")) }
