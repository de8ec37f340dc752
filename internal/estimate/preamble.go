package estimate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math/rand/v2"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/zeebo/xxh3"

	"github.com/pleat/pleat/history"
)

// forcedCall is what OpenAI writes around the name of a tool that must be called.
const forcedCall = 7

// Preamble returns the tokens in all of r but its messages: a top-level system
// prompt, tools, the response schema, and what the provider adds to any prompt.
func (c *Counter) Preamble(r *history.Request) int {
	tools := c.remember(toolsField, r.Tools, c.countTools)
	format := c.remember(formatField, r.Format, c.countFormat)
	n := c.request + tools + format + c.remember(systemField, r.System, c.countSystem)
	if tools > 0 {
		n += c.remember(choiceField, r.ToolChoice, c.countChoice)
	}
	if bytes.Contains(r.Thinking, []byte(`"enabled"`)) {
		n += c.thinking
	}
	if tools+format == 0 || !c.sharedSystem {
		return n
	}
	if len(r.Items) == 0 || r.Items[0].Role != history.System {
		return n + c.message
	}
	// A blank line joins them to the system message, and may merge with its last token.
	return n + c.remember(jointField, r.Raw(0), func([]byte) int {
		text := r.Message(0).Text()
		end := text[max(0, len(text)-32):]
		return c.Text(end+"\n\n") - c.Text(end)
	})
}

// A field is a part of a request that clients resend unchanged on every turn.
type field uint8

const (
	systemField field = iota
	toolsField
	choiceField
	formatField
	jointField
)

type fieldKey struct {
	counter *Counter
	field   field
	hash    xxh3.Uint128
}

var (
	fieldCounts, _ = lru.New[fieldKey, int](4096) // Only a size under 1 fails.
	fieldSeed      = rand.Uint64()
)

// remember returns count(raw), from memory if raw was seen lately.
func (c *Counter) remember(f field, raw []byte, count func([]byte) int) int {
	if len(raw) == 0 {
		return 0
	}
	key := fieldKey{c, f, xxh3.Hash128Seed(raw, fieldSeed)}
	n, ok := fieldCounts.Get(key)
	if !ok {
		n = count(raw)
		fieldCounts.Add(key, n)
	}
	return n
}

// decode reads what it can of raw. A value of the wrong type is left out of the
// count, since judging a request is the provider's job.
func decode[T any](raw []byte) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}

// countSystem counts a string, or a list of text blocks.
func (c *Counter) countSystem(raw []byte) int {
	n := c.Text(decode[string](raw))
	for _, block := range decode[[]struct{ Text string }](raw) {
		n += c.Text(block.Text)
	}
	if n > 0 && c.typeScript {
		n += c.message
	}
	return n
}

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

// A responseFormat holds a schema, directly or in one of the dialects' wrappers.
type responseFormat struct {
	Name, Description string
	Schema            any
	Format            *responseFormat
	JSONSchema        *responseFormat `json:"json_schema"`
}

func (c *Counter) countFormat(raw []byte) int {
	outer := decode[responseFormat](raw)
	f := cmp.Or(outer.Format, outer.JSONSchema, &outer)
	switch {
	case f.Schema == nil:
		return 0
	case !c.typeScript:
		return c.format + c.Text(encode(f.Schema))
	}
	dropConstraints(f.Schema)
	return c.format + c.Text("# Response Formats\n\n## "+f.Name+"\n\n"+comment(f.Description)+encode(f.Schema))
}

// dropConstraints removes the keywords that OpenAI enforces without showing them.
func dropConstraints(schema any) {
	switch s := schema.(type) {
	case []any:
		for _, item := range s {
			dropConstraints(item)
		}
	case map[string]any:
		for key, value := range s {
			_, nested := value.(map[string]any)
			if !nested && (key == "required" || key == "additionalProperties" || key == "$schema") {
				delete(s, key)
			} else {
				dropConstraints(value)
			}
		}
	}
}

// encode returns compact JSON for a value that came from JSON, which cannot fail.
func encode(value any) string {
	var out strings.Builder
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(value)
	return out.String()
}
