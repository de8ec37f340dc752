package fake

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
)

const maxCacheMarks = 4

type messagesCodec struct{}

type messagesRequest struct {
	Model        string            `json:"model"`
	MaxTokens    int               `json:"max_tokens"`
	System       content[block]    `json:"system,omitzero"`
	Tools        []messagesTool    `json:"tools,omitzero"`
	Messages     []messagesMessage `json:"messages"`
	Stream       bool              `json:"stream,omitzero"`
	CacheControl json.RawMessage   `json:"cache_control,omitzero"`
	Thread       json.RawMessage   `json:"thread,omitzero"`
}

type messagesTool struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitzero"`
	InputSchema  json.RawMessage `json:"input_schema"`
	CacheControl json.RawMessage `json:"cache_control,omitzero"`
}

type messagesMessage struct {
	Role    Role           `json:"role"`
	Content content[block] `json:"content"`
}

// A block is any content block, or a stream's delta of one.
type block struct {
	Type         string          `json:"type"`
	Text         *string         `json:"text,omitzero"`
	Thinking     *string         `json:"thinking,omitzero"`
	Signature    *string         `json:"signature,omitzero"`
	Data         string          `json:"data,omitzero"`
	ID           string          `json:"id,omitzero"`
	Name         string          `json:"name,omitzero"`
	Input        json.RawMessage `json:"input,omitzero"`
	PartialJSON  string          `json:"partial_json,omitzero"`
	ToolUseID    string          `json:"tool_use_id,omitzero"`
	Content      json.RawMessage `json:"content,omitzero"` // its shape depends on Type
	Source       json.RawMessage `json:"source,omitzero"`  // likewise
	CacheControl json.RawMessage `json:"cache_control,omitzero"`
}

type mediaSource struct {
	Type      string `json:"type"`
	MediaType string `json:"media_type"`
	Data      string `json:"data"`
	URL       string `json:"url,omitzero"`
}

func (messagesCodec) suffix() string { return "/messages" }

func (messagesCodec) encode(c *Conversation) any {
	mark := json.RawMessage(`{"type":"ephemeral"}`)
	req := messagesRequest{Model: c.model(), MaxTokens: cmp.Or(c.MaxTokens, 1024), Stream: c.Stream}
	if c.System != "" {
		req.System.parts = []block{{Type: "text", Text: &c.System, CacheControl: mark}}
	}
	for _, t := range c.Tools {
		req.Tools = append(req.Tools, messagesTool{Name: t.Name, Description: t.Description, InputSchema: t.schema()})
	}
	for i, m := range c.Messages {
		role, blocks := m.Role, toBlocks(m)
		if role == RoleTool {
			role, blocks = RoleUser, []block{{Type: "tool_result", ToolUseID: m.CallID, Content: marshal(blocks)}}
		}
		if i == len(c.Messages)-1 && len(blocks) > 0 {
			blocks[len(blocks)-1].CacheControl = mark
		}
		if role == RoleUser && i > 0 && c.Messages[i-1].Role == RoleTool {
			turn := &req.Messages[len(req.Messages)-1].Content
			turn.parts = append(turn.parts, blocks...)
			continue
		}
		req.Messages = append(req.Messages, messagesMessage{role, content[block]{parts: blocks}})
	}
	return req
}

func toBlocks(m Message) []block {
	blocks := []block{}
	if m.Thinking != "" {
		blocks = append(blocks, block{Type: "thinking", Thinking: &m.Thinking, Signature: &m.Signature})
	}
	if m.Text != "" {
		blocks = append(blocks, block{Type: "text", Text: &m.Text})
	}
	for _, image := range m.Images {
		blocks = append(blocks, block{Type: "image", Source: marshal(mediaSource{Type: "base64", MediaType: "image/png", Data: image})})
	}
	for _, c := range m.Calls {
		blocks = append(blocks, block{Type: "tool_use", ID: c.ID, Name: c.Name, Input: json.RawMessage(c.Arguments)})
	}
	return blocks
}

func blocksOf(c content[block]) []block {
	if c.text != nil {
		return []block{{Type: "text", Text: c.text}}
	}
	return c.parts
}

// A blockReader decodes the blocks of one request or reply, keeping what the
// rules need to know across messages.
type blockReader struct {
	marks       int
	callIDs     map[string]bool
	serverCalls []string // the ones still without a result
}

func (r *blockReader) countMark(cacheControl json.RawMessage) {
	if present(cacheControl) {
		r.marks++
	}
}

// read adds blocks, none of which may be a tool_result, to m.
func (r *blockReader) read(m *Message, blocks []block) error {
	for _, b := range blocks {
		r.countMark(b.CacheControl)
		if err := r.readBlock(m, b); err != nil {
			return err
		}
	}
	return nil
}

func (r *blockReader) readBlock(m *Message, b block) error {
	modelOnly := strings.HasSuffix(b.Type, "tool_use") || strings.HasSuffix(b.Type, "thinking")
	switch {
	case modelOnly && m.Role != RoleAssistant:
		return fmt.Errorf("`%s` blocks can only be in `assistant` messages", b.Type)
	case b.Type == "tool_result":
		return errors.New("`tool_result` blocks must come first in the `user` message after their `tool_use`")
	case b.Type == "text":
		if strings.TrimSpace(deref(b.Text)) == "" {
			return errors.New("text content blocks must contain non-whitespace text")
		}
		m.Text = joinText(m.Text, *b.Text)
	case b.Type == "thinking", b.Type == "redacted_thinking":
		m.Thinking += deref(b.Thinking)
		m.Signature += deref(b.Signature) + b.Data
	case b.Type == "tool_use":
		return r.readCall(m, b)
	case strings.HasSuffix(b.Type, "_tool_use"):
		r.serverCalls = append(r.serverCalls, b.ID)
		m.Text = joinText(m.Text, b.Name+string(b.Input))
	case strings.HasSuffix(b.Type, "_tool_result"):
		i := slices.Index(r.serverCalls, b.ToolUseID)
		if i < 0 {
			return fmt.Errorf("unexpected `tool_use_id` in `%s` block: %s", b.Type, b.ToolUseID)
		}
		r.serverCalls = slices.Delete(r.serverCalls, i, i+1)
		m.Text = joinText(m.Text, string(b.Content))
	case b.Type == "image":
		var source mediaSource
		if err := json.Unmarshal(b.Source, &source); err != nil {
			return fmt.Errorf("image source: %w", err)
		}
		m.Images = append(m.Images, source.Data+source.URL)
	default:
		m.Images = append(m.Images, b.Type)
	}
	return nil
}

func (r *blockReader) readCall(m *Message, b block) error {
	var input bytes.Buffer
	if json.Compact(&input, b.Input) != nil || input.Bytes()[0] != '{' {
		return errors.New("tool_use.input: input should be an object")
	}
	if r.callIDs[b.ID] {
		return fmt.Errorf("`tool_use` ids must be unique: %s", b.ID)
	}
	if r.callIDs == nil {
		r.callIDs = make(map[string]bool)
	}
	r.callIDs[b.ID] = true
	m.Calls = append(m.Calls, ToolCall{ID: b.ID, Name: b.Name, Arguments: input.String()})
	return nil
}

// readTurn adds the results that open w, and then the rest of it, to call.
func (r *blockReader) readTurn(call *Call, w messagesMessage, resultsAllowed bool) error {
	if !slices.Contains([]Role{RoleUser, RoleAssistant, RoleSystem}, w.Role) {
		return fmt.Errorf("unexpected role %q", w.Role)
	}
	blocks := blocksOf(w.Content)
	if len(blocks) == 0 {
		return errors.New("all messages must have non-empty content")
	}
	for ; resultsAllowed && len(blocks) > 0 && blocks[0].Type == "tool_result"; blocks = blocks[1:] {
		r.countMark(blocks[0].CacheControl)
		var inner content[block]
		if blocks[0].Content != nil {
			if err := json.Unmarshal(blocks[0].Content, &inner); err != nil {
				return fmt.Errorf("tool_result content: %w", err)
			}
		}
		result := Result(blocks[0].ToolUseID, deref(inner.text))
		if err := r.read(&result, inner.parts); err != nil {
			return err
		}
		call.Add(result)
	}
	if len(blocks) == 0 {
		return nil
	}
	m := Message{Role: w.Role}
	if err := r.read(&m, blocks); err != nil {
		return err
	}
	call.Add(m)
	return nil
}

func (messagesCodec) decode(call *Call) error {
	var req messagesRequest
	if err := json.Unmarshal(call.Body, &req); err != nil {
		return fmt.Errorf("the body is not a valid request: %w", err)
	}
	call.Model, call.Stream, call.MaxTokens, call.Stateful = req.Model, req.Stream, req.MaxTokens, present(req.Thread)
	switch {
	case call.Header.Get("Anthropic-Version") == "":
		return errors.New("anthropic-version: header is required")
	case req.MaxTokens <= 0 && !call.CountTokens:
		return errors.New("max_tokens: field required")
	}

	var r blockReader
	for _, t := range req.Tools {
		r.countMark(t.CacheControl)
		call.Tools = append(call.Tools, Tool{t.Name, t.Description, t.InputSchema})
	}
	system := Message{Text: deref(req.System.text)}
	if err := r.read(&system, req.System.parts); err != nil {
		return fmt.Errorf("system: %w", err)
	}
	call.System = system.Text

	// Only what precedes a mark is cached.
	call.cacheable = min(r.marks, 1) - 1
	for i, w := range req.Messages {
		marks := r.marks
		afterModel := i > 0 && req.Messages[i-1].Role == RoleAssistant
		if err := r.readTurn(call, w, w.Role == RoleUser && (afterModel || call.Stateful)); err != nil {
			return fmt.Errorf("messages.%d: %w", i, err)
		}
		if i == len(req.Messages)-1 {
			r.countMark(req.CacheControl)
		}
		if r.marks > marks {
			call.cacheable = len(call.Messages)
		}
	}
	switch {
	case r.marks > maxCacheMarks:
		return fmt.Errorf("a maximum of %d blocks with cache_control may be provided, found %d", maxCacheMarks, r.marks)
	case len(r.serverCalls) > 0:
		return fmt.Errorf("the server tool use %s was found without a corresponding result block", r.serverCalls[0])
	}
	return nil
}

func deref(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}
