package estimate

import (
	"cmp"
	"slices"
)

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

// unshown lists the keywords of a response schema that OpenAI leaves out of the prompt.
var unshown = []string{"required", "additionalProperties", "$schema", "format", "minimum", "maximum"}

// dropConstraints removes the unshown keywords, but not properties of the same name.
func dropConstraints(schema any) {
	switch s := schema.(type) {
	case []any:
		for _, item := range s {
			dropConstraints(item)
		}
	case map[string]any:
		for key, value := range s {
			_, nested := value.(map[string]any)
			if !nested && slices.Contains(unshown, key) {
				delete(s, key)
			} else {
				dropConstraints(value)
			}
		}
	}
}
