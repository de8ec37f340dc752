package policy

import (
	"bytes"
	"errors"
	"regexp"
	"slices"

	"github.com/goccy/go-yaml"
	"github.com/goccy/go-yaml/ast"
	"github.com/goccy/go-yaml/parser"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

type kind uint8

const (
	nullNode kind = iota
	scalarNode
	listNode
	mapNode
	brokenNode // already reported
)

// A node is a YAML value with its aliases and merge keys resolved. Scalars stay
// text: their place in the file decides their type, after ${NAME} is expanded.
type node struct {
	kind  kind
	line  int
	key   string // in the enclosing mapping
	label string // what a message calls the node
	text  string
	// children are the items of a list or the values of a mapping, in order.
	children []*node
}

// get returns the value of a key, or nil.
func (n *node) get(key string) *node {
	if i := slices.IndexFunc(n.children, func(c *node) bool { return c.key == key }); i >= 0 {
		return n.children[i]
	}
	return nil
}

// document parses a file into its root node.
func (r *reader) document(data []byte) *node {
	root := &node{line: 1}
	data, _, err := transform.Bytes(unicode.BOMOverride(encoding.UTF8Validator), data)
	if err != nil {
		r.fail(1+bytes.Count(data, []byte("\n")), "the text is not UTF-8 (save the file as UTF-8)")
		return root
	}
	// The parser miscounts lines that end in CRLF.
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	file, err := parser.ParseBytes(data, 0, parser.AllowDuplicateMapKey())
	if err != nil {
		r.syntax(data, err)
		return root
	}
	for _, doc := range file.Docs {
		if doc.Body == nil || doc.Body.Type() == ast.DirectiveType {
			continue
		}
		next := (&resolver{reader: r, anchors: map[string]*node{}}).resolve(doc.Body)
		if root.kind == nullNode {
			root = next
		} else if next.kind != nullNode {
			r.fail(next.line, `a second YAML document starts here (remove the "---" above)`)
		}
	}
	root.label = "the file"
	return root
}

var (
	quotedSource = regexp.MustCompile(`\s*".*"`)
	bareVariable = regexp.MustCompile(`[{\[][^"'#]*\$\{`)
)

// syntax reports a parser's error without the source that it quotes.
func (r *reader) syntax(data []byte, err error) {
	line, message := 1, "cannot be parsed"
	if e, ok := errors.AsType[yaml.Error](err); ok && e.GetToken() != nil {
		line, message = e.GetToken().Position.Line, quotedSource.ReplaceAllString(e.GetMessage(), "")
	}
	hint := "check the indentation, and quote values that hold : # * { or ["
	if lines := bytes.Split(data, []byte("\n")); line >= 1 && line <= len(lines) {
		switch source := lines[line-1]; {
		case bareVariable.Match(source):
			hint = `inside { } or [ ], write "${NAME}" in quotes`
		case bytes.HasPrefix(bytes.TrimLeft(source, " "), []byte("\t")):
			hint = "indent with spaces, not tabs"
		case bytes.ContainsRune(source, '\u00a0'):
			hint = "replace the no-break spaces on this line with plain ones"
		}
	}
	r.fail(line, "invalid YAML: %s (%s)", message, hint)
}

// A resolver turns the parser's tree for one document into nodes.
type resolver struct {
	*reader
	anchors map[string]*node
}

func (r *resolver) resolve(source ast.Node) *node {
	n := &node{line: source.GetToken().Position.Line}
	switch s := source.(type) {
	case *ast.NullNode:
	case *ast.AnchorNode:
		n = r.resolve(s.Value)
		r.anchors[s.Name.GetToken().Value] = n
	case *ast.AliasNode:
		if target, ok := r.anchors[s.Value.GetToken().Value]; ok {
			*n = *target
			break
		}
		n.kind = brokenNode
		r.fail(n.line, "this alias has no anchor above it (quote a value that starts with *)")
	case *ast.MappingNode:
		r.fill(n, s.Values)
	case *ast.SequenceNode:
		n.kind = listNode
		for _, item := range s.Values {
			n.children = append(n.children, r.resolve(item))
		}
	case *ast.LiteralNode:
		n.kind, n.text = scalarNode, s.Value.Value
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.InfinityNode, *ast.NanNode:
		n.kind, n.text = scalarNode, s.GetToken().Value
	default:
		n.kind = brokenNode
		r.fail(n.line, "YAML tags and complex keys are not supported (quote a value that starts with ! or ?)")
	}
	return n
}

// fill makes n the mapping of pairs. Its own keys win over merged ones.
func (r *resolver) fill(n *node, pairs []*ast.MappingValueNode) {
	n.kind = mapNode
	var merged []*node
	for _, pair := range pairs {
		value := r.resolve(pair.Value)
		if pair.Key.IsMergeKey() {
			value.label = "the value of <<"
			sources := []*node{value}
			if value.kind == listNode {
				sources = r.list(value)
			}
			for _, source := range sources {
				merged = append(merged, r.entries(source)...)
			}
			continue
		}
		key := r.resolve(pair.Key)
		if first := n.get(key.text); first != nil {
			r.fail(key.line, "duplicate key %s (keep this one or the one on line %d)", quoteName(key.text), first.line)
		} else if key.kind != brokenNode {
			value.key, value.label, value.line = key.text, quoteName(key.text), key.line
			n.children = append(n.children, value)
		}
	}
	for _, value := range merged {
		if n.get(value.key) == nil {
			n.children = append(n.children, value)
		}
	}
}
