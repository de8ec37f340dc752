package history

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// ErrNoHistory means that a body is JSON but holds no list of messages.
var ErrNoHistory = errors.New("the body has no list of messages")

// A RefusedError reports a body that is past a limit or that Pleat and a
// provider might read differently. Such a body must not be forwarded.
type RefusedError struct{ Reason string }

func (e *RefusedError) Error() string { return e.Reason }

// A SyntaxError reports a body that is not JSON. It quotes none of the body.
type SyntaxError struct{ Offset int }

func (e *SyntaxError) Error() string { return fmt.Sprintf("invalid JSON at byte %d", e.Offset) }

// Parse reads a request body. If it fails, the Request holds what was read so far.
func Parse(d Dialect, body []byte) (*Request, error) { return (*Memo)(nil).Parse(0, d, body) }

// Parse is like the function [Parse], but skips over messages that an earlier
// body with the same owner had. A nil Memo remembers nothing.
func (m *Memo) Parse(owner uint64, d Dialect, body []byte) (*Request, error) {
	p := parser{scanner: getScanner(), memory: m.of(owner, d), r: &Request{Dialect: d, Body: body, memo: m}}
	defer p.release()
	if err := p.object(); err != nil {
		return p.r, err
	}
	if p.r.Items == nil {
		return p.r, ErrNoHistory
	}
	p.describeFresh()
	p.r.link()
	p.memory.remember(p.r)
	return p.r, nil
}

// A parser walks the top-level object and its list of messages by itself, so
// that it can jump over known values. Every other byte goes through the scanner.
type parser struct {
	*scanner
	memory memory
	r      *Request
	at     int
	fresh  []freshMessage
}

// A freshMessage is scanned but not yet decoded.
type freshMessage struct {
	index int
	tree  value
}

func (p *parser) object() error {
	g := grammars[p.r.Dialect]
	seen := make([]string, 0, 8)
	err := p.sequence('{', '}', func() error {
		name, err := p.next(0)
		if err != nil {
			return err
		}
		if !name.is('"') || !p.take(':') {
			return &SyntaxError{p.at}
		}
		key := name.text()
		// Some servers match keys without regard to case, and some take the first.
		if folded := strings.ToLower(strings.ToUpper(key)); folded == g.list || folded == "model" {
			for _, earlier := range seen {
				if earlier == folded {
					return &RefusedError{fmt.Sprintf("the body has more than one %q key", folded)}
				}
			}
			seen = append(seen, folded)
		}
		if key == g.list {
			return p.list()
		}
		v, err := p.field()
		if read := g.fields[key]; err == nil && read != nil && !v.is('n') {
			read(p.r, v)
		}
		return err
	})
	if p.skipSpace(); err == nil && p.at < len(p.r.Body) {
		return &SyntaxError{p.at}
	}
	return err
}

// field reads a top-level value other than the history.
func (p *parser) field() (value, error) {
	p.skipSpace()
	rest := p.r.Body[p.at:]
	if known := p.memory.single(rest, asField); known != nil {
		p.at += known.Size
		return leaf(rest[:known.Size]), nil
	}
	v, err := p.next(0)
	if err == nil && len(v.data) >= sampleSize {
		p.memory.rememberSingle(v.data, asField, &Item{Size: len(v.data), Hash: hash(v.data)})
	}
	return v, err
}

func (p *parser) list() error {
	if p.skipSpace(); p.peek() == '"' && p.r.Dialect == Responses {
		return p.message(nil)
	}
	if p.peek() != '[' {
		_, err := p.field()
		return err
	}
	var earlier []*Item
	return p.sequence('[', ']', func() error {
		p.skipSpace()
		var candidate *Item
		switch i := len(p.r.Items); i {
		case MaxMessages:
			return &RefusedError{fmt.Sprintf("the history has over %d messages", MaxMessages)}
		case 0:
			candidate = p.memory.single(p.r.Body[p.at:], asMessage)
		case 1:
			earlier = p.memory.list(p.r.Body[p.at:])
			p.r.Items = append(make([]*Item, 0, len(earlier)+8), p.r.Items...)
			p.r.starts = append(make([]int32, 0, len(earlier)+8), p.r.starts...)
			fallthrough
		default:
			if i < len(earlier) && earlier[i].begins(p.r.Body[p.at:]) {
				candidate = earlier[i]
			}
		}
		return p.message(candidate)
	})
}

// message reads the next message, which is known to be item if that is not nil.
func (p *parser) message(item *Item) error {
	p.r.starts = append(p.r.starts, int32(p.at))
	if item != nil {
		p.at += item.Size
	} else {
		tree, err := p.next(messageDepth)
		if err != nil {
			return err
		}
		p.fresh = append(p.fresh, freshMessage{len(p.r.Items), tree})
	}
	p.r.Items = append(p.r.Items, item)
	return nil
}

func (p *parser) describeFresh() {
	r := p.r
	r.decoded = make([]*Message, len(r.Items))
	for _, f := range p.fresh {
		r.NewBytes += len(f.tree.data)
	}
	each(len(p.fresh), r.NewBytes, func(i int) {
		f := p.fresh[i]
		r.decoded[f.index] = r.Dialect.decode(f.tree)
		r.Items[f.index] = describe(r.decoded[f.index])
	})
}

// sequence reads a comma-separated run of elements between two brackets.
func (p *parser) sequence(opening, closing byte, element func() error) error {
	if !p.take(opening) {
		return &SyntaxError{p.at}
	}
	for first := true; !p.take(closing); first = false {
		if !first && !p.take(',') {
			return &SyntaxError{p.at}
		}
		if err := element(); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) next(depth int) (value, error) {
	p.skipSpace()
	v, err := p.scan(p.r.Body[p.at:], depth)
	if err != nil {
		err = unreadable(err)
		if syntax, ok := errors.AsType[*SyntaxError](err); ok {
			syntax.Offset += p.at
		}
	}
	p.at += len(v.data)
	return v, err
}

// unreadable replaces the scanner's errors, which quote the body.
func unreadable(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return &SyntaxError{int(syntax.ByteOffset)}
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return &SyntaxError{}
	}
	return err
}

func (p *parser) take(c byte) bool {
	if p.skipSpace(); p.peek() != c {
		return false
	}
	p.at++
	return true
}

func (p *parser) peek() byte {
	if p.at == len(p.r.Body) {
		return 0
	}
	return p.r.Body[p.at]
}

func (p *parser) skipSpace() {
	for isSpace(p.peek()) {
		p.at++
	}
}

func isSpace(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' }

var scanners = sync.Pool{New: func() any { return new(scanner) }}

func getScanner() *scanner { return scanners.Get().(*scanner) }

func (s *scanner) release() {
	s.input = bytes.Buffer{}
	s.dec.Reset(&s.input) // lets go of the body
	s.nodes = s.nodes[:0]
	scanners.Put(s)
}
