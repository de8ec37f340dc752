package fake

import (
	"encoding/json"
	"fmt"
)

type messagesReply struct {
	ID           string        `json:"id"`
	Type         string        `json:"type"`
	Role         Role          `json:"role"`
	Model        string        `json:"model"`
	Content      []block       `json:"content"`
	StopReason   *string       `json:"stop_reason"`
	StopSequence *string       `json:"stop_sequence"`
	Usage        messagesUsage `json:"usage"`
}

type messagesUsage struct {
	InputTokens   int `json:"input_tokens"`
	CacheCreation int `json:"cache_creation_input_tokens"`
	CacheRead     int `json:"cache_read_input_tokens"`
	OutputTokens  int `json:"output_tokens"`
}

// A messagesEvent is any event of a stream. An error reply has the same shape.
type messagesEvent struct {
	Type    string          `json:"type"`
	Message *messagesReply  `json:"message,omitzero"`
	Index   *int            `json:"index,omitzero"`
	Block   *block          `json:"content_block,omitzero"`
	Delta   json.RawMessage `json:"delta,omitzero"`
	Usage   *messagesUsage  `json:"usage,omitzero"`
	Error   *messagesError  `json:"error,omitzero"`
}

type messagesError struct {
	Type    string `json:"type"`
	Message string `json:"message"`
}

func messagesCompletion(a *answer) messagesReply {
	stop := "end_turn"
	switch {
	case a.truncated:
		stop = "max_tokens"
	case len(a.Calls) > 0:
		stop = "tool_use"
	}
	// The three input fields add up to the prompt.
	usage := messagesUsage{InputTokens: a.call.Tokens - a.call.Cached, CacheRead: a.call.Cached, OutputTokens: a.outputTokens}
	if a.call.cacheable == len(a.call.Messages) {
		usage.CacheCreation = max(0, usage.InputTokens-replyTokens)
		usage.InputTokens -= usage.CacheCreation
	}
	return messagesReply{
		ID: "msg_" + a.id, Type: "message", Role: RoleAssistant, Model: a.call.Model,
		Content: toBlocks(a.Message), StopReason: &stop, Usage: usage,
	}
}

func (messagesCodec) reply(a *answer) any { return messagesCompletion(a) }

func (messagesCodec) events(a *answer) []event {
	var events []event
	emit := func(e messagesEvent) { events = append(events, event{e.Type, marshal(e)}) }

	whole := messagesCompletion(a)
	start := whole
	start.Content, start.StopReason, start.Usage.OutputTokens = []block{}, nil, 1
	emit(messagesEvent{Type: "message_start", Message: &start})
	emit(messagesEvent{Type: "ping"})
	for i, b := range whole.Content {
		var deltas []block
		switch b.Type {
		case "thinking":
			deltas = []block{{Type: "thinking_delta", Thinking: b.Thinking}, {Type: "signature_delta", Signature: b.Signature}}
			b.Thinking, b.Signature = new(""), new("")
		case "text":
			for _, word := range words(*b.Text) {
				deltas = append(deltas, block{Type: "text_delta", Text: &word})
			}
			b.Text = new("")
		case "tool_use":
			deltas = []block{{Type: "input_json_delta", PartialJSON: string(b.Input)}}
			b.Input = json.RawMessage("{}")
		}
		emit(messagesEvent{Type: "content_block_start", Index: &i, Block: &b})
		for _, delta := range deltas {
			emit(messagesEvent{Type: "content_block_delta", Index: &i, Delta: marshal(delta)})
		}
		emit(messagesEvent{Type: "content_block_stop", Index: &i})
	}
	stop := map[string]*string{"stop_reason": whole.StopReason, "stop_sequence": nil}
	emit(messagesEvent{Type: "message_delta", Delta: marshal(stop), Usage: &whole.Usage})
	emit(messagesEvent{Type: "message_stop"})
	return events
}

func (messagesCodec) refusal(r Refusal, detail string) any {
	kind := "invalid_request_error"
	if r == Unauthorized {
		kind = "authentication_error"
	}
	return messagesEvent{Type: "error", Error: &messagesError{kind, detail}}
}

func (messagesCodec) overflow(tokens, window int, numbers bool) string {
	if !numbers {
		return "prompt is too long"
	}
	return fmt.Sprintf("prompt is too long: %d tokens > %d maximum", tokens, window)
}

func (messagesCodec) readReply(body []byte) (Message, error) {
	var reply messagesReply
	if err := json.Unmarshal(body, &reply); err != nil {
		return Message{}, err
	}
	if reply.Type != "message" {
		return Message{}, fmt.Errorf("unexpected type %q", reply.Type)
	}
	m := Assistant("")
	err := new(blockReader).read(&m, reply.Content)
	return m, err
}

func (messagesCodec) readEvent(data []byte, m *Message) (bool, error) {
	var e messagesEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	if e.Block != nil && e.Block.Type == "tool_use" {
		m.Calls = append(m.Calls, ToolCall{ID: e.Block.ID, Name: e.Block.Name})
	}
	if e.Type == "content_block_delta" {
		var delta block
		if err := json.Unmarshal(e.Delta, &delta); err != nil {
			return false, err
		}
		m.Text += deref(delta.Text)
		m.Thinking += deref(delta.Thinking)
		m.Signature += deref(delta.Signature)
		if len(m.Calls) > 0 {
			m.Calls[len(m.Calls)-1].Arguments += delta.PartialJSON
		}
	}
	return e.Type == "message_stop", nil
}
