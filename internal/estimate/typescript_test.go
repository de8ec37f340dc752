package estimate

import (
	"fmt"
	"strings"
	"testing"
)

func TestDeclare(t *testing.T) {
	for parameters, want := range map[string]string{
		``:                  ``,
		`{"properties":{}}`: ``,
		`{"properties":{"a":{"type":"integer"},"b":{"type":"array","items":{"type":"string"}}},"required":["a"]}`:       `_: { a: number, b?: string[] }`,
		`{"properties":{"a":{"type":["string","null"]},"b":{"anyOf":[{"const":1},{"type":"object"}]},"c":true}}`:        `_: { a?: string | null, b?: 1 | object, c?: any }`,
		`{"properties":{"u":{"title":"Unit","description":"One.\n\n  Two.","enum":["c","f"],"default":"c"}}}`:           "_: {\n// Unit\n// One.\n// Two.\nu?: \"c\" | \"f\", // default: c\n}",
		`{"properties":{"n":{"$ref":"#/$defs/Node"}},"$defs":{"Node":{"properties":{"next":{"$ref":"#/$defs/Node"}}}}}`: `_: { n?: { next?: Node } }`,
	} {
		want = "// Does it.\ntype f = (" + want + ") => any;\n\n"
		if got := declare(function{Name: "f", Description: "Does it.", Parameters: []byte(parameters)}); got != want {
			t.Errorf("%s\ngot  %q\nwant %q", parameters, got, want)
		}
	}
}

func TestTangledParametersStayJSON(t *testing.T) {
	var defs []string
	for i := range 14 {
		ref := fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)
		defs = append(defs, fmt.Sprintf(`"d%d":{"anyOf":[%s]}`, i, strings.Repeat(ref+",", 9)+ref))
	}
	for name, parameters := range map[string]string{
		"multiplying references": `{"properties":{"a":{"$ref":"#/$defs/d0"}},"$defs":{` + strings.Join(defs, ",") + `}}`,
		"deep nesting":           strings.Repeat(`{"properties":{"a":`, 400) + "{}" + strings.Repeat("}}", 400),
	} {
		if got := declare(function{Name: "f", Parameters: []byte(parameters)}); !strings.Contains(got, parameters) {
			t.Errorf("%s: declared as %.80q", name, got)
		}
	}
}
