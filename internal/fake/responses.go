package fake

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

type responsesCodec struct{}

type responsesRequest struct {
	Model              string          `json:"model"`
	Instructions       string          `json:"instructions,omitzero"`
	Input              content[item]   `json:"input"`
	Tools              []openaiTool    `json:"tools,omitzero"`
	MaxOutputTokens    int             `json:"max_output_tokens,omitzero"`
	Store              bool            `json:"store"`
	Stream             bool            `json:"stream,omitzero"`
	PreviousResponseID string          `json:"previous_response_id,omitzero"`
	Conversation       json.RawMessage `json:"conversation,omitzero"`
}

// An item is any element of a request's input or a reply's output.
type item struct {
	Type              string          `json:"type,omitzero"`
	ID                string          `json:"id,omitzero"`
	Status            string          `json:"status,omitzero"`
	Role              string          `json:"role,omitzero"`
	Content           openaiContent   `json:"content,omitzero"`
	Summary           []openaiPart    `json:"summary,omitzero"`
	EncryptedContent  string          `json:"encrypted_content,omitzero"`
	CallID            string          `json:"call_id,omitzero"`
	Name              string          `json:"name,omitzero"`
	Arguments         json.RawMessage `json:"arguments,omitzero"` // a string, in a function call
	Input             *string         `json:"input,omitzero"`
	Output            json.RawMessage `json:"output,omitzero"` // its shape depends on Type
	ApprovalRequestID string          `json:"approval_request_id,omitzero"`
	Tools             []openaiTool    `json:"tools,omitzero"`
}

func (responsesCodec) suffix() string { return "/responses" }

func (responsesCodec) encode(c *Conversation) any {
	req := responsesRequest{Model: c.model(), Instructions: c.System, MaxOutputTokens: c.MaxTokens, Stream: c.Stream}
	for _, t := range c.Tools {
		req.Tools = append(req.Tools, openaiTool{Type: "function", Name: t.Name, Description: t.Description, Parameters: t.schema()})
	}
	for _, m := range c.Messages {
		switch m.Role {
		case RoleAssistant:
			req.Input.parts = append(req.Input.parts, outputItems(m)...)
		case RoleTool:
			req.Input.parts = append(req.Input.parts, resultItem(m, req.Input.parts))
		case RoleUser, RoleSystem:
			req.Input.parts = append(req.Input.parts, item{Type: "message", Role: string(m.Role), Content: inputContent(m)})
		}
	}
	return req
}

func inputContent(m Message) openaiContent {
	if m.Role == RoleTool && len(m.Images) == 0 {
		return plain[openaiPart](m.Text)
	}
	parts := []openaiPart{}
	if m.Text != "" {
		parts = append(parts, openaiPart{Type: "input_text", Text: &m.Text})
	}
	for _, image := range m.Images {
		parts = append(parts, openaiPart{Type: "input_image", ImageURL: marshal(pngURL + image)})
	}
	return openaiContent{parts: parts}
}

// resultItem returns the output item of the kind that m's call, among earlier, needs.
func resultItem(m Message, earlier []item) item {
	result := item{Type: "function_call_output", CallID: m.CallID, Output: marshal(inputContent(m))}
	for _, it := range earlier {
		if it.CallID == m.CallID && it.Type == "custom_tool_call" {
			result.Type = "custom_tool_call_output"
		}
	}
	return result
}

// outputItems returns the items of a model output. Those that follow reasoning
// have ids that end in its id, which is how the provider, keeping no state,
// later knows that they need it.
func outputItems(m Message) []item {
	var items []item
	if m.Text != "" || len(m.Calls) == 0 {
		parts := []openaiPart{{Type: "output_text", Text: &m.Text, Annotations: []struct{}{}}}
		items = append(items, item{Type: "message", Role: "assistant", Content: openaiContent{parts: parts}})
	}
	for _, c := range m.Calls {
		if c.Custom {
			items = append(items, item{Type: "custom_tool_call", CallID: c.ID, Name: c.Name, Input: &c.Arguments})
		} else {
			items = append(items, item{Type: "function_call", CallID: c.ID, Name: c.Name, Arguments: marshal(c.Arguments)})
		}
	}
	if m.Thinking == "" {
		return items
	}
	d := digest{}.extend(m.Signature)
	reasoning := item{
		Type: "reasoning", ID: fmt.Sprintf("rs_%x", d[:8]), EncryptedContent: m.Signature,
		Summary: []openaiPart{{Type: "summary_text", Text: &m.Thinking}},
	}
	for i := range items {
		items[i].ID = items[i].newID(i, reasoning.ID)
	}
	return append([]item{reasoning}, items...)
}

func (it item) newID(index int, owner string) string {
	kind := map[string]string{"message": "msg", "function_call": "fc", "custom_tool_call": "ctc"}[it.Type]
	return fmt.Sprintf("%s_%d_%s", kind, index, owner)
}

// fromModel reports whether the item is part of a model output.
func (it item) fromModel() bool {
	return it.Role == "assistant" || it.Type == "reasoning" || it.Type == "mcp_approval_request" || strings.HasSuffix(it.Type, "_call")
}

// addTo adds an item of a model output to m.
func (it item) addTo(m *Message) error {
	switch {
	case it.Type == "reasoning":
		for _, part := range it.Summary {
			m.Thinking += deref(part.Text)
		}
		m.Signature += it.EncryptedContent
	case it.Role == "assistant":
		return addOpenAIContent(m, it.Content)
	case it.Type == "function_call":
		c := ToolCall{ID: it.CallID, Name: it.Name}
		if err := json.Unmarshal(it.Arguments, &c.Arguments); err != nil {
			return fmt.Errorf("arguments: %w", err)
		}
		m.Calls = append(m.Calls, c)
	case it.Type == "mcp_approval_request":
		m.Calls = append(m.Calls, ToolCall{ID: it.ID, Name: it.Name, Custom: true})
	case it.CallID != "":
		m.Calls = append(m.Calls, ToolCall{ID: it.CallID, Name: cmp.Or(it.Name, it.Type), Arguments: deref(it.Input), Custom: true})
	default: // The server ran this tool itself, so no output is owed.
		m.Text = joinText(m.Text, it.Type)
	}
	return nil
}

func (responsesCodec) decode(call *Call) error {
	var req responsesRequest
	if err := json.Unmarshal(call.Body, &req); err != nil {
		return fmt.Errorf("the body is not a valid request: %w", err)
	}
	call.Model, call.Stream, call.MaxTokens = req.Model, req.Stream, req.MaxOutputTokens
	call.System, call.Tools = req.Instructions, decodeOpenAITools(req.Tools)
	call.Stateful = req.PreviousResponseID != "" || present(req.Conversation)
	if req.Input.text != nil {
		call.Add(User(*req.Input.text))
	}
	items := req.Input.parts
	for i, it := range items {
		if it.fromModel() && (i == 0 || !items[i-1].fromModel()) {
			call.Add(Assistant(""))
		}
		if err := decodeItem(call, it); err != nil {
			return fmt.Errorf("input[%d]: %w", i, err)
		}
	}
	call.cacheable = len(call.Messages)
	if call.Stateful {
		return nil
	}
	return checkReasoning(items)
}

func decodeItem(call *Call, it item) error {
	switch {
	case it.fromModel():
		m := &call.Messages[len(call.Messages)-1]
		err := it.addTo(m)
		if it.Role == "assistant" {
			return cmp.Or(err, checkPartTypes(it.Content, "output_text"))
		}
		return cmp.Or(err, checkArguments(m.Calls))
	case it.Type == "item_reference":
		call.Stateful = true
	case it.Type == "additional_tools":
		call.Tools = append(call.Tools, decodeOpenAITools(it.Tools)...)
	case it.Type == "function_call_output", it.Type == "custom_tool_call_output":
		var output openaiContent
		if json.Unmarshal(it.Output, &output) != nil || output.null() {
			return errors.New("output must be a string or an array of parts")
		}
		m := Result(it.CallID, "")
		err := addOpenAIContent(&m, output)
		call.Add(m)
		return cmp.Or(err, checkPartTypes(output, "input_text"))
	case it.CallID != "" || it.ApprovalRequestID != "":
		call.Add(Result(it.CallID+it.ApprovalRequestID, string(it.Output)))
	case it.Role != "":
		role, err := openaiRole(it.Role)
		m := Message{Role: role}
		err = cmp.Or(err, addOpenAIContent(&m, it.Content), checkPartTypes(it.Content, "input_text"))
		call.addDecoded(m)
		return err
	}
	return nil
}

// checkReasoning demands that reasoning items and the items that followed them come together.
func checkReasoning(items []item) error {
	current := "" // the id of the reasoning in this model output
	for i, it := range items {
		_, owner, owned := strings.Cut(it.ID, "_rs_")
		switch {
		case !it.fromModel():
			current = ""
		case it.Type == "reasoning":
			if i+1 == len(items) || !items[i+1].fromModel() {
				return fmt.Errorf("item '%s' of type 'reasoning' was provided without its required following item", it.ID)
			}
			if it.Summary == nil {
				return fmt.Errorf("missing required parameter: 'input[%d].summary'", i)
			}
			current = it.ID
		case owned && "rs_"+owner != current:
			return fmt.Errorf("item '%s' of type '%s' was provided without its required 'reasoning' item: 'rs_%s'", it.ID, it.Type, owner)
		}
	}
	return nil
}
