package fake

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A codec is both ends of one dialect.
type codec interface {
	suffix() string

	// The provider's end. decode fills in call from call.Body and applies the
	// rules that only this dialect has.
	decode(call *Call) error
	reply(a *answer) any
	events(a *answer) []event
	refusal(r Refusal, detail string) any
	overflow(tokens, window int, numbers bool) string

	// The client's end. readEvent reports whether the event ends the stream.
	encode(c *Conversation) any
	readReply(body []byte) (Message, error)
	readEvent(data []byte, m *Message) (done bool, err error)
}

var codecs = map[Dialect]codec{Chat: chatCodec{}, Messages: messagesCodec{}, Responses: responsesCodec{}}

// An answer is a model output with all that a reply says about it.
type answer struct {
	Message
	call         *Call
	id           string
	truncated    bool
	outputTokens int
}

// An event is one server-sent event. Its name may be empty.
type event struct {
	name string
	data []byte
}

// content is a field that holds either a string or an array of parts.
type content[Part any] struct {
	text  *string
	parts []Part
}

func plain[Part any](s string) content[Part] { return content[Part]{text: &s} }

func (c content[Part]) null() bool { return c.text == nil && c.parts == nil }

func (c content[Part]) MarshalJSON() ([]byte, error) {
	if c.text != nil {
		return json.Marshal(*c.text)
	}
	return json.Marshal(c.parts)
}

func (c *content[Part]) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, &c.text)
	}
	return json.Unmarshal(data, &c.parts)
}

// marshal panics on failure, which only a test's own malformed schema or arguments can cause.
func marshal(v any) []byte {
	data, err := json.Marshal(v)
	if err != nil {
		panic(fmt.Sprintf("fake: %v", err))
	}
	return data
}

func present(raw json.RawMessage) bool {
	return len(raw) > 0 && string(raw) != "null" && string(raw) != "false"
}

func joinText(a, b string) string {
	if a == "" || b == "" {
		return a + b
	}
	return a + "\n" + b
}

// words splits text into the pieces in which it is streamed.
func words(text string) []string {
	return slices.DeleteFunc(strings.SplitAfter(text, " "), func(s string) bool { return s == "" })
}
