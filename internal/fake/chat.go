package fake

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
)

type chatCodec struct{}

type chatRequest struct {
	Model               string        `json:"model"`
	Messages            []chatMessage `json:"messages"`
	Tools               []openaiTool  `json:"tools,omitzero"`
	MaxTokens           int           `json:"max_tokens,omitzero"`
	MaxCompletionTokens int           `json:"max_completion_tokens,omitzero"`
	Stream              bool          `json:"stream,omitzero"`
	StreamOptions       struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`
}

// A chatMessage is also a stream's delta.
type chatMessage struct {
	Role         string          `json:"role,omitzero"`
	Content      openaiContent   `json:"content"`
	Name         string          `json:"name,omitzero"`
	Refusal      string          `json:"refusal,omitzero"`
	Reasoning    []chatReasoning `json:"reasoning_details,omitzero"`
	ToolCalls    []chatCall      `json:"tool_calls,omitzero"`
	FunctionCall *chatFunction   `json:"function_call,omitzero"`
	ToolCallID   string          `json:"tool_call_id,omitzero"`
}

type chatReasoning struct {
	Type      string `json:"type"`
	Text      string `json:"text"`
	Signature string `json:"signature"`
	Format    string `json:"format"`
}

type chatCall struct {
	Index    *int          `json:"index,omitzero"`
	ID       string        `json:"id,omitzero"`
	Type     string        `json:"type,omitzero"`
	Function *chatFunction `json:"function,omitzero"`
	Custom   *chatCustom   `json:"custom,omitzero"`
}

type chatFunction struct {
	Name      string `json:"name,omitzero"`
	Arguments string `json:"arguments"`
}

type chatCustom struct {
	Name  string `json:"name,omitzero"`
	Input string `json:"input"`
}

type chatReply struct {
	ID      string       `json:"id"`
	Object  string       `json:"object"`
	Created int          `json:"created"`
	Model   string       `json:"model"`
	Choices []chatChoice `json:"choices"`
	Usage   *chatUsage   `json:"usage,omitzero"`
}

type chatChoice struct {
	Index        int          `json:"index"`
	Message      *chatMessage `json:"message,omitzero"`
	Delta        *chatMessage `json:"delta,omitzero"`
	FinishReason *string      `json:"finish_reason"`
}

type chatUsage struct {
	PromptTokens     int          `json:"prompt_tokens"`
	CompletionTokens int          `json:"completion_tokens"`
	TotalTokens      int          `json:"total_tokens"`
	Details          cachedTokens `json:"prompt_tokens_details"`
}

func (chatCodec) suffix() string { return "/chat/completions" }

func (chatCodec) encode(c *Conversation) any {
	req := chatRequest{Model: c.model(), MaxCompletionTokens: c.MaxTokens, Stream: c.Stream}
	req.StreamOptions.IncludeUsage = c.Stream
	if c.System != "" {
		req.Messages = append(req.Messages, toChat(Message{Role: RoleSystem, Text: c.System}))
	}
	for _, m := range c.Messages {
		req.Messages = append(req.Messages, toChat(m))
	}
	for _, t := range c.Tools {
		def := openaiTool{Name: t.Name, Description: t.Description, Parameters: t.schema()}
		req.Tools = append(req.Tools, openaiTool{Type: "function", Function: &def})
	}
	return req
}

func toChat(m Message) chatMessage {
	w := chatMessage{Role: string(m.Role), ToolCallID: m.CallID}
	switch {
	case len(m.Images) > 0:
		if m.Text != "" {
			w.Content.parts = []openaiPart{{Type: "text", Text: &m.Text}}
		}
		for _, image := range m.Images {
			w.Content.parts = append(w.Content.parts, openaiPart{Type: "image_url", ImageURL: marshal(imageURL{pngURL + image})})
		}
	case m.Text != "" || len(m.Calls) == 0:
		w.Content.text = &m.Text
	}
	if m.Thinking != "" {
		w.Reasoning = []chatReasoning{{Type: "reasoning.text", Text: m.Thinking, Signature: m.Signature, Format: "anthropic-claude-v1"}}
	}
	for _, c := range m.Calls {
		w.ToolCalls = append(w.ToolCalls, toChatCall(c))
	}
	return w
}

func toChatCall(c ToolCall) chatCall {
	if c.Custom {
		return chatCall{ID: c.ID, Type: "custom", Custom: &chatCustom{c.Name, c.Arguments}}
	}
	return chatCall{ID: c.ID, Type: "function", Function: &chatFunction{c.Name, c.Arguments}}
}

func (c chatCall) neutral() ToolCall {
	if c.Custom != nil {
		return ToolCall{ID: c.ID, Name: c.Custom.Name, Arguments: c.Custom.Input, Custom: true}
	}
	f := cmp.Or(c.Function, &chatFunction{})
	return ToolCall{ID: c.ID, Name: f.Name, Arguments: f.Arguments}
}

// legacyID stands in for the id that a function_call and its result lack: they pair by name.
func legacyID(name string) string { return "function:" + name }

func (w chatMessage) neutral() (m Message, err error) {
	switch w.Role {
	case "tool":
		m = Result(w.ToolCallID, "")
	case "function":
		m = Result(legacyID(w.Name), "")
	default:
		m.Role, err = openaiRole(w.Role)
	}
	m.Text = w.Refusal
	for _, r := range w.Reasoning {
		m.Thinking += r.Text
		m.Signature += r.Signature
	}
	for _, c := range w.ToolCalls {
		m.Calls = append(m.Calls, c.neutral())
	}
	if f := w.FunctionCall; f != nil {
		m.Calls = append(m.Calls, ToolCall{ID: legacyID(f.Name), Name: f.Name, Arguments: f.Arguments})
	}
	err = cmp.Or(err, addOpenAIContent(&m, w.Content))
	return m, err
}

func (chatCodec) decode(call *Call) error {
	var req chatRequest
	if err := json.Unmarshal(call.Body, &req); err != nil {
		return fmt.Errorf("the body is not a valid request: %w", err)
	}
	call.Model, call.Stream, call.Tools = req.Model, req.Stream, decodeOpenAITools(req.Tools)
	call.MaxTokens = cmp.Or(req.MaxCompletionTokens, req.MaxTokens)
	call.streamUsage = req.StreamOptions.IncludeUsage
	for i, w := range req.Messages {
		m, err := w.neutral()
		switch {
		case w.ToolCalls != nil && len(w.ToolCalls) == 0:
			err = errors.New("tool_calls must not be an empty array")
		case w.Role == "tool" && w.Content.null():
			err = errors.New("a tool message's content must not be null")
		}
		if err := cmp.Or(err, checkPartTypes(w.Content, "text"), checkArguments(m.Calls)); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
		call.addDecoded(m)
	}
	call.cacheable = len(call.Messages)
	return nil
}

func chatCompletion(a *answer) chatReply {
	finish := "stop"
	switch {
	case a.truncated:
		finish = "length"
	case len(a.Calls) > 0:
		finish = "tool_calls"
	}
	return chatReply{
		ID: "chatcmpl-" + a.id, Object: "chat.completion", Created: createdAt, Model: a.call.Model,
		Choices: []chatChoice{{Message: new(toChat(a.Message)), FinishReason: &finish}},
		Usage:   &chatUsage{a.call.Tokens, a.outputTokens, a.call.Tokens + a.outputTokens, cachedTokens{a.call.Cached}},
	}
}

func (chatCodec) reply(a *answer) any { return chatCompletion(a) }

func (chatCodec) events(a *answer) []event {
	whole := chatCompletion(a)
	var events []event
	chunk := func(choices []chatChoice, usage *chatUsage) {
		c := whole
		c.Object, c.Choices, c.Usage = "chat.completion.chunk", choices, usage
		events = append(events, event{data: marshal(c)})
	}
	delta := func(d chatMessage) { chunk([]chatChoice{{Delta: &d}}, nil) }

	delta(chatMessage{Role: "assistant", Content: plain[openaiPart]("")})
	if reasoning := whole.Choices[0].Message.Reasoning; reasoning != nil {
		delta(chatMessage{Reasoning: reasoning})
	}
	for _, word := range words(a.Text) {
		delta(chatMessage{Content: plain[openaiPart](word)})
	}
	for i, c := range a.Calls {
		opening := toChatCall(ToolCall{ID: c.ID, Name: c.Name, Custom: c.Custom})
		rest := toChatCall(ToolCall{Arguments: c.Arguments, Custom: c.Custom})
		opening.Index, rest.Index, rest.Type = &i, &i, ""
		delta(chatMessage{ToolCalls: []chatCall{opening}})
		delta(chatMessage{ToolCalls: []chatCall{rest}})
	}
	chunk([]chatChoice{{Delta: &chatMessage{}, FinishReason: whole.Choices[0].FinishReason}}, nil)
	if a.call.streamUsage {
		chunk([]chatChoice{}, whole.Usage)
	}
	return append(events, event{data: []byte("[DONE]")})
}

func (chatCodec) refusal(r Refusal, detail string) any { return openaiRefusal(r, detail, "messages") }

func (chatCodec) overflow(tokens, window int, numbers bool) string {
	if !numbers {
		return "Please reduce the length of the messages or completion."
	}
	return fmt.Sprintf("This model's maximum context length is %d tokens. However, your messages resulted in %d tokens. Please reduce the length of the messages.", window, tokens)
}

func (chatCodec) readReply(body []byte) (Message, error) {
	var reply chatReply
	if err := json.Unmarshal(body, &reply); err != nil {
		return Message{}, err
	}
	if len(reply.Choices) == 0 || reply.Choices[0].Message == nil {
		return Message{}, errors.New("no choices")
	}
	return reply.Choices[0].Message.neutral()
}

func (chatCodec) readEvent(data []byte, m *Message) (bool, error) {
	if string(data) == "[DONE]" {
		return true, nil
	}
	var chunk chatReply
	if err := json.Unmarshal(data, &chunk); err != nil || len(chunk.Choices) == 0 || chunk.Choices[0].Delta == nil {
		return false, err
	}
	chunk.Choices[0].Delta.Role = "assistant"
	delta, err := chunk.Choices[0].Delta.neutral()
	m.Text += delta.Text
	m.Thinking += delta.Thinking
	m.Signature += delta.Signature
	for _, c := range delta.Calls {
		if c.Name != "" || len(m.Calls) == 0 {
			m.Calls = append(m.Calls, c)
		} else {
			m.Calls[len(m.Calls)-1].Arguments += c.Arguments
		}
	}
	return false, err
}
