// Package transcript reads a saved conversation as a request.
//
// It takes a request body of any dialect, a list of messages, or JSON Lines of
// either. A body or a message may sit inside a log record, as in
// {"request": {…}} or {"message": {…}}. Of several bodies it takes the one with
// the most messages: each request of a conversation repeats those before it.
package transcript

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/pleat/pleat/history"
)

// maxBytes is the most text that [Read] takes.
const maxBytes = 256 << 20

// Read returns the conversation in r. If dialect is empty, it is detected.
// Errors begin with name and, where it helps, a line number.
func Read(name string, r io.Reader, dialect history.Dialect) (*history.Request, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	request, err := parse(text, dialect)
	if fault, ok := errors.AsType[*fault](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", name, 1+bytes.Count(text[:fault.offset], []byte("\n")), err)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return request, nil
}

// A fault is an error at a place in the text.
type fault struct {
	offset int
	reason string
}

func (f *fault) Error() string { return f.reason }

func parse(text []byte, dialect history.Dialect) (*history.Request, error) {
	if len(text) > maxBytes {
		return nil, fmt.Errorf("larger than the limit of %d MiB; of a log of requests, only the last line is needed", maxBytes>>20)
	}
	if !utf8.Valid(text) {
		return nil, &fault{firstInvalid(text), "not UTF-8 text; save the file as UTF-8"}
	}
	found, err := longest(text)
	if err != nil {
		return nil, err
	}
	if dialect == "" {
		dialect = found.dialect()
	}
	request, err := history.Parse(dialect, found.requestBody(dialect))
	if errors.Is(err, history.ErrNoHistory) {
		return nil, fmt.Errorf("no messages under %q, where the %s dialect has them", dialect.ListKey(), dialect)
	}
	if err != nil {
		return nil, err
	}
	for _, item := range request.Items {
		if item.Role != history.Other {
			return request, nil
		}
	}
	if request.Hidden != "" {
		return request, nil
	}
	return nil, errors.New("no message has a known role; " + expectedRoles)
}

func firstInvalid(text []byte) (offset int) {
	for {
		r, size := utf8.DecodeRune(text[offset:])
		if r == utf8.RuneError && size <= 1 {
			return offset
		}
		offset += size
	}
}

// Providers accept lone surrogates, and package history judges duplicate keys.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// syntaxFault places and words the decoder's error. start is where the value
// that it was reading begins.
func syntaxFault(err error, start int) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return &fault{start, "the JSON that starts here is cut off"}
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return &fault{int(syntax.ByteOffset), fmt.Sprintf("not valid JSON: %v", syntax.Err)}
	}
	return err
}
