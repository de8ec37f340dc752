package fake

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
)

// This file holds what Chat Completions and Responses have in common.

const (
	pngURL    = "data:image/png;base64,"
	createdAt = 1_800_000_000
)

type openaiPart struct {
	Type        string          `json:"type"`
	Text        *string         `json:"text,omitzero"`
	Refusal     string          `json:"refusal,omitzero"`
	ImageURL    json.RawMessage `json:"image_url,omitzero"` // an object in Chat, a string in Responses
	Annotations []struct{}      `json:"annotations,omitzero"`
}

type openaiContent = content[openaiPart]

type imageURL struct {
	URL string `json:"url"`
}

// addOpenAIContent adds c's text and media to m.
func addOpenAIContent(m *Message, c openaiContent) error {
	if c.text != nil {
		m.Text = joinText(m.Text, *c.text)
	}
	for _, part := range c.parts {
		switch {
		case part.Text != nil || part.Refusal != "":
			m.Text = joinText(m.Text, *cmp.Or(part.Text, &part.Refusal))
		case present(part.ImageURL):
			var image imageURL
			var target any = &image
			if part.Type == "input_image" {
				target = &image.URL
			}
			if err := json.Unmarshal(part.ImageURL, target); err != nil {
				return fmt.Errorf("image_url: %w", err)
			}
			m.Images = append(m.Images, strings.TrimPrefix(image.URL, pngURL))
		default:
			m.Images = append(m.Images, part.Type)
		}
	}
	return nil
}

// checkPartTypes refuses text parts that are empty, or named as in another dialect or role.
func checkPartTypes(c openaiContent, textType string) error {
	for _, part := range c.parts {
		switch {
		case part.Text == nil:
		case part.Type != textType:
			return fmt.Errorf("invalid part type %q: expected %q", part.Type, textType)
		case *part.Text == "":
			return fmt.Errorf("%s parts must be non-empty", textType)
		}
	}
	return nil
}

func openaiRole(role string) (Role, error) {
	switch role {
	case "system", "developer":
		return RoleSystem, nil
	case "user", "assistant":
		return Role(role), nil
	}
	return "", fmt.Errorf("invalid role %q", role)
}

// An openaiTool is a function or custom tool, or a namespace of them.
type openaiTool struct {
	Type        string          `json:"type,omitzero"`
	Name        string          `json:"name,omitzero"`
	Description string          `json:"description,omitzero"`
	Parameters  json.RawMessage `json:"parameters,omitzero"`
	Function    *openaiTool     `json:"function,omitzero"`
	Custom      *openaiTool     `json:"custom,omitzero"`
	Tools       []openaiTool    `json:"tools,omitzero"`
}

func decodeOpenAITools(wire []openaiTool) []Tool {
	var tools []Tool
	for _, t := range wire {
		if t.Tools != nil {
			tools = append(tools, decodeOpenAITools(t.Tools)...)
			continue
		}
		def := cmp.Or(t.Function, t.Custom, &t)
		tools = append(tools, Tool{Name: cmp.Or(def.Name, t.Type), Description: def.Description, Schema: def.Parameters})
	}
	return tools
}

func checkArguments(calls []ToolCall) error {
	for _, c := range calls {
		if !c.Custom && !json.Valid([]byte(c.Arguments)) {
			return fmt.Errorf("the arguments of %q are not valid JSON", c.ID)
		}
	}
	return nil
}

type cachedTokens struct {
	CachedTokens int `json:"cached_tokens"`
}

type openaiError struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    *string `json:"code"`
}

func openaiRefusal(r Refusal, detail, param string) any {
	e := openaiError{Message: detail, Type: "invalid_request_error", Param: &param}
	switch r {
	case Unauthorized:
		e.Param, e.Code = nil, new("invalid_api_key")
	case Overflow:
		e.Code = new("context_length_exceeded")
	case Invalid, BadSignature:
	}
	return map[string]openaiError{"error": e}
}
