package estimate

import (
	"cmp"
	"encoding/json"
	"strings"
)

// forcedCall is what OpenAI writes around the name of a tool that must be called.
const forcedCall = 7

// A function is a tool that the client defines by a schema.
type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description,omitempty"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
}

// A tool is a definition, or a choice of one, in any dialect.
type tool struct {
	function
	Type        string
	Function    *function
	InputSchema json.RawMessage `json:"input_schema"`
	Deferred    bool            `json:"defer_loading"`
}

// asFunction reports false for the other kinds, such as a provider's own tools.
func (t tool) asFunction() (function, bool) {
	f := *cmp.Or(t.Function, &t.function)
	if t.InputSchema != nil {
		f.Parameters = t.InputSchema
	}
	return f, t.Type == "" || t.Type == "function" || f.Parameters != nil
}

func (c *Counter) countTools(raw []byte) int {
	var text strings.Builder
	definitions := decode[[]json.RawMessage](raw)
	if len(definitions) == 0 {
		return 0
	}
	n := c.tools
	for _, definition := range definitions {
		t := decode[tool](definition)
		switch f, ok := t.asFunction(); {
		case t.Deferred: // It enters the prompt only when the model searches for it.
			continue
		case !ok:
			text.WriteString(compact(string(definition)))
		case c.typeScript:
			text.WriteString(declare(f))
		default:
			text.WriteString(encode(f))
		}
		n += c.tool
	}
	if c.typeScript {
		return n + c.Text("namespace functions {\n\n"+text.String()+"} // namespace functions")
	}
	return n + c.Text(text.String())
}

func (c *Counter) countChoice(raw []byte) int {
	choice := decode[tool](raw)
	f, _ := choice.asFunction()
	switch mode := cmp.Or(choice.Type, decode[string](raw)); {
	case c.typeScript && f.Name != "":
		return forcedCall + c.Text(f.Name)
	case c.typeScript && mode == "none":
		return 1
	case f.Name != "" || mode == "any" || mode == "required":
		return c.forcedTool
	}
	return 0
}
