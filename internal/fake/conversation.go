package fake

import (
	"encoding/json"
	"iter"
	"slices"
)

// A Dialect is one of the three APIs.
type Dialect string

// The dialects.
const (
	Chat      Dialect = "chat"      // OpenAI Chat Completions
	Messages  Dialect = "messages"  // Anthropic Messages
	Responses Dialect = "responses" // OpenAI Responses
)

// Dialects lists every dialect, for tests that run in each.
var Dialects = []Dialect{Chat, Messages, Responses}

// Path returns the dialect's usual request path, such as /v1/messages.
func (d Dialect) Path() string { return "/v1" + codecs[d].suffix() }

// A Role says who a message is from.
type Role string

// The roles. A developer message is decoded as RoleSystem.
const (
	RoleSystem    Role = "system"
	RoleUser      Role = "user"
	RoleAssistant Role = "assistant"
	RoleTool      Role = "tool"
)

// A Conversation is a request in no particular dialect.
type Conversation struct {
	Model     string // "fake-model" if empty
	System    string // the leading system prompt
	Tools     []Tool
	Messages  []Message
	Stream    bool
	MaxTokens int // if zero: absent, or 1024 where the dialect requires one
}

// A Tool is a function that the model may call.
type Tool struct {
	Name        string
	Description string
	Schema      json.RawMessage // an object without properties if nil
}

// A Message is one user turn, one whole model output or one tool result,
// however many messages, blocks or items a dialect spends on it.
type Message struct {
	Role      Role
	Text      string   // several text parts are joined by a newline
	Images    []string // base64 PNG data, see [PNG]; other media is decoded to its URL or its type
	Thinking  string
	Signature string // of Thinking, as a Provider issued it
	Calls     []ToolCall
	CallID    string // the call that a RoleTool message answers
}

// A ToolCall is the model's request to run a tool.
type ToolCall struct {
	ID        string // in a [Reply], a unique one is chosen if empty
	Name      string
	Arguments string // a JSON object, or free text if Custom
	Custom    bool   // OpenAI's custom tool call; not for Messages
}

// User returns a user message.
func User(text string) Message { return Message{Role: RoleUser, Text: text} }

// Assistant returns a model output.
func Assistant(text string, calls ...ToolCall) Message {
	return Message{Role: RoleAssistant, Text: text, Calls: calls}
}

// Result returns the result of the call with the given id.
func Result(callID, text string) Message {
	return Message{Role: RoleTool, CallID: callID, Text: text}
}

// Add appends messages.
func (c *Conversation) Add(msgs ...Message) { c.Messages = append(c.Messages, msgs...) }

// Body encodes c as a request body. In Messages it marks the system prompt and
// the newest block with cache_control, so the mark moves as the history grows.
// It does not check the history: an invalid one is encoded as it stands.
func (c *Conversation) Body(d Dialect) []byte { return marshal(codecs[d].encode(c)) }

// Turns yields the requests that a client made on the way to c: the history
// before each model output, and then all of it unless it ends with one.
func (c *Conversation) Turns() iter.Seq[*Conversation] {
	return func(yield func(*Conversation) bool) {
		for end := 1; end <= len(c.Messages); end++ {
			if c.Messages[end-1].Role == RoleAssistant || end < len(c.Messages) && c.Messages[end].Role != RoleAssistant {
				continue
			}
			turn := *c
			turn.Messages = slices.Clip(c.Messages[:end])
			if !yield(&turn) {
				return
			}
		}
	}
}

// addDecoded appends m, or extends System if m belongs to the leading system prompt.
func (c *Conversation) addDecoded(m Message) {
	if m.Role == RoleSystem && len(c.Messages) == 0 {
		c.System = joinText(c.System, m.Text)
		return
	}
	c.Add(m)
}

func (c *Conversation) model() string {
	if c.Model == "" {
		return "fake-model"
	}
	return c.Model
}

func (t Tool) schema() json.RawMessage {
	if t.Schema == nil {
		return json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return t.Schema
}
