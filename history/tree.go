package history

import (
	"bytes"
	"fmt"
	"iter"
	"strconv"
	"unsafe"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Limits on what is read. A request past one of them is refused.
const (
	MaxDepth    = 1000
	MaxMessages = 200_000
	maxValues   = 4_000_000
)

// messageDepth is how deep the dialects look into a message.
const messageDepth = 6

// lenient accepts what providers accept.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// A node locates one JSON value, and its key, relative to the root of its tree.
// Its children are the nodes that follow it, up to next.
type node struct{ keyStart, keyEnd, start, end, next int32 }

// A scanner validates JSON values and indexes them in the same pass.
type scanner struct {
	dec   jsontext.Decoder
	input bytes.Buffer
	nodes []node
	base  int // the index in nodes of the current root
}

// scan reads the value that data begins with, indexing depth levels of it.
func (s *scanner) scan(data []byte, depth int) (value, error) {
	s.input = *bytes.NewBuffer(data)
	s.dec.Reset(&s.input, lenient)
	s.base = len(s.nodes)
	if err := s.value(node{}, depth); err != nil {
		return value{}, err
	}
	return value{data: data[:s.dec.InputOffset()], nodes: s.nodes[s.base:]}, nil
}

func (s *scanner) value(n node, depth int) error {
	at := len(s.nodes)
	if depth >= 0 {
		if at == maxValues {
			return &RefusedError{fmt.Sprintf("the history has over %d JSON values", maxValues)}
		}
		s.nodes = append(s.nodes, node{})
	}
	var err error
	if kind := s.dec.PeekKind(); kind == '{' || kind == '[' {
		n.start, err = s.container(kind, depth)
	} else {
		n.start, err = s.scalar()
	}
	if depth >= 0 {
		n.end, n.next = s.offset(), int32(len(s.nodes)-s.base)
		s.nodes[at] = n
	}
	return err
}

func (s *scanner) container(kind jsontext.Kind, depth int) (start int32, err error) {
	if s.dec.StackDepth() >= MaxDepth {
		return 0, &RefusedError{fmt.Sprintf("the JSON is nested deeper than %d levels", MaxDepth)}
	}
	if _, err := s.dec.ReadToken(); err != nil {
		return 0, err
	}
	start = s.offset() - 1
	for next := s.dec.PeekKind(); next != '}' && next != ']'; next = s.dec.PeekKind() {
		var child node
		if kind == '{' {
			if child.keyStart, err = s.scalar(); err != nil {
				return 0, err
			}
			child.keyEnd = s.offset()
		}
		if err := s.value(child, depth-1); err != nil {
			return 0, err
		}
	}
	_, err = s.dec.ReadToken()
	return start, err
}

func (s *scanner) scalar() (start int32, err error) {
	raw, err := s.dec.ReadValue()
	return s.offset() - int32(len(raw)), err
}

func (s *scanner) offset() int32 { return int32(s.dec.InputOffset()) }

// A value is a place in a scanned tree. The zero value stands for an absent or
// null one, and every method accepts it.
type value struct {
	data  []byte
	nodes []node
	index int32
}

// leaf wraps valid JSON without indexing it.
func leaf(raw []byte) value {
	return value{data: raw, nodes: []node{{end: int32(len(raw)), next: 1}}}
}

func (v value) present() bool { return v.nodes != nil }

func (v value) span() span {
	if !v.present() {
		return span{}
	}
	return span{int(v.nodes[v.index].start), int(v.nodes[v.index].end)}
}

// member is the span of the value together with its key.
func (v value) member() span { return span{int(v.nodes[v.index].keyStart), v.span().end} }

func (v value) raw() []byte {
	s := v.span()
	return v.data[s.start:s.end]
}

func (v value) is(kind byte) bool { return v.present() && v.data[v.nodes[v.index].start] == kind }

// children yields an array's elements or an object's values.
func (v value) children() iter.Seq[value] {
	return func(yield func(value) bool) {
		if !v.present() {
			return
		}
		for i := v.index + 1; i < v.nodes[v.index].next; i = v.nodes[i].next {
			if !yield(value{v.data, v.nodes, i}) {
				return
			}
		}
	}
}

// key returns the name under which the value stands in its object.
func (v value) key() []byte {
	n := v.nodes[v.index]
	if n.keyEnd == 0 {
		return nil
	}
	return unquote(v.data[n.keyStart:n.keyEnd])
}

// get returns an object's member. Of duplicates the last counts, as it does for providers.
func (v value) get(key string) (found value) {
	for child := range v.children() {
		if string(child.key()) == key {
			found = child
		}
	}
	if found.is('n') {
		return value{}
	}
	return found
}

// first returns the first of several members that is present.
func (v value) first(keys ...string) value {
	for _, key := range keys {
		if found := v.get(key); found.present() {
			return found
		}
	}
	return value{}
}

// text returns a string's content, and "" for any other value.
func (v value) text() string {
	if !v.is('"') {
		return ""
	}
	raw := v.raw()
	if bytes.IndexByte(raw, '\\') < 0 {
		return string(raw[1 : len(raw)-1])
	}
	return unescape(raw)
}

// escaped returns a string's content without decoding or copying it.
func (v value) escaped() []byte {
	if !v.is('"') {
		return nil
	}
	raw := v.raw()
	return raw[1 : len(raw)-1]
}

func (v value) number() int {
	n, _ := strconv.ParseFloat(string(v.raw()), 64)
	return int(min(max(n, 0), 1<<30))
}

// unquote returns the content of a valid JSON string, aliasing it if it can.
func unquote(literal []byte) []byte {
	if bytes.IndexByte(literal, '\\') < 0 {
		return literal[1 : len(literal)-1]
	}
	return []byte(unescape(literal))
}

func unescape(literal []byte) string {
	// The only error left is invalid UTF-8, for which the result has U+FFFD.
	out, _ := jsontext.AppendUnquote(make([]byte, 0, len(literal)), literal)
	return unsafe.String(unsafe.SliceData(out), len(out)) // nothing else refers to out
}

func quote(s string) []byte {
	out, _ := jsontext.AppendQuote(make([]byte, 0, len(s)+len(s)/8+2), s) // as in unescape
	return out
}

func marshal(v any) []byte {
	out, err := json.Marshal(v, lenient)
	if err != nil {
		panic(err) // only this package's own types are passed
	}
	return out
}
