package estimate

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
)

// A schema is the part of a JSON Schema that OpenAI shows to the model.
type schema struct {
	Type                any // a name, or a list of names
	Title, Description  string
	Properties          map[string]*schema
	Required            []string
	Items               *schema
	Enum                []json.RawMessage
	Const, Default      json.RawMessage
	AnyOf, OneOf, AllOf []*schema
	Ref                 string             `json:"$ref"`
	Defs                map[string]*schema `json:"$defs"`
	Definitions         map[string]*schema
}

// maxDepth is beyond any schema that a provider accepts.
const maxDepth = 32

// declare returns a function as OpenAI writes it into the prompt:
//
//	// Look up the weather.
//	type weather = (_: {
//	// The city's name.
//	city: string,
//	unit?: "c" | "f", // default: c
//	}) => any;
//
// Parameters too tangled to write out in a few times their size stay JSON.
func declare(f function) string {
	root := decode[schema](f.Parameters)
	var params string
	if len(root.Properties) > 0 {
		w := typeWriter{root: &root, written: map[string]string{}, budget: 16 * len(f.Parameters)}
		if params = "_: " + w.typeOf(&root, 0); w.budget < 0 {
			params = string(f.Parameters)
		}
	}
	return comment(f.Description) + "type " + f.Name + " = (" + params + ") => any;\n\n"
}

// A typeWriter writes the schemas under one root as TypeScript types.
type typeWriter struct {
	root    *schema
	written map[string]string // the definitions, by name
	budget  int               // bytes left to write; references can multiply without end
}

func (w *typeWriter) typeOf(s *schema, depth int) string {
	if depth > maxDepth {
		w.budget = -1
	}
	if s == nil || w.budget < 0 {
		return "any"
	}
	text := strings.Join(w.alternatives(s, depth+1), " | ")
	w.budget -= len(text)
	return text
}

func (w *typeWriter) alternatives(s *schema, depth int) (types []string) {
	if s.Ref != "" {
		return []string{w.reference(path.Base(s.Ref), depth)}
	}
	if s.Const != nil {
		return []string{string(s.Const)}
	}
	for _, value := range s.Enum {
		types = append(types, string(value))
	}
	for _, choice := range slices.Concat(s.AnyOf, s.OneOf, s.AllOf) {
		types = append(types, w.typeOf(choice, depth))
	}
	if len(types) > 0 && len(s.Properties) == 0 {
		return types
	}
	for _, name := range s.typeNames() {
		switch {
		case name == "array":
			name = w.typeOf(s.Items, depth) + "[]"
		case name == "object" && len(s.Properties) > 0:
			name = w.object(s, depth)
		case name == "integer":
			name = "number"
		}
		types = append(types, name)
	}
	return types
}

// typeNames returns the JSON types that s allows, each once.
func (s *schema) typeNames() (names []string) {
	listed, _ := s.Type.([]any)
	for _, name := range []string{"string", "number", "integer", "boolean", "object", "array", "null"} {
		if s.Type == name || slices.Contains(listed, any(name)) {
			names = append(names, name)
		}
	}
	switch {
	case names != nil:
		return names
	case len(s.Properties) > 0:
		return []string{"object"}
	}
	return []string{"any"}
}

// reference writes out a definition. Inside itself, it is just its name.
func (w *typeWriter) reference(name string, depth int) string {
	if _, ok := w.written[name]; !ok {
		w.written[name] = name
		w.written[name] = w.typeOf(cmp.Or(w.root.Defs[name], w.root.Definitions[name]), depth)
	}
	return w.written[name]
}

// object writes one line for each property, or a single line if none has a comment.
func (w *typeWriter) object(s *schema, depth int) string {
	required := make(map[string]bool, len(s.Required))
	for _, name := range s.Required {
		required[name] = true
	}
	var fields []string
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		p, colon := s.Properties[name], "?: "
		if p == nil {
			p = new(schema)
		}
		if required[name] {
			colon = ": "
		}
		field, note := name+colon+w.typeOf(p, depth), ""
		if p.Default != nil {
			note = " // default: " + strings.Trim(string(p.Default), `"`)
		}
		fields = append(fields, field)
		lines.WriteString(comment(p.Title) + comment(p.Description) + field + "," + note + "\n")
	}
	head := comment(s.Title) + comment(s.Description)
	if strings.Contains(lines.String(), "//") {
		return head + "{\n" + lines.String() + "}"
	}
	return head + "{ " + strings.Join(fields, ", ") + " }"
}

func comment(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" {
			b.WriteString("// " + line + "\n")
		}
	}
	return b.String()
}
