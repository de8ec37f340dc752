package refusal

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxText  = 4 << 10 // bytes of error text that are judged
	maxDepth = 16      // levels of objects, arrays and JSON within strings
)

// A role is what a member of an envelope may hold. Members without one, which
// include a model's output and an echoed request, are skipped.
type role int

const (
	skipped role = iota
	failure      // an error, whose presence marks the body as one
	wording      // an error's text, or more of its envelope
	label        // a code or type, which may mark the body as an error
	figure       // a count of tokens
	carrier      // a reply, in which only a failure counts
)

// roles is keyed by a member's name in lower case, without underscores.
var roles = map[string]role{
	"error": failure, "errors": failure, "errormsg": failure, "errormessage": failure, "errmsg": failure,
	"err": failure, "errordescription": failure, "errordetails": failure, "exception": failure, "fault": failure,

	"message": wording, "msg": wording, "detail": wording, "details": wording, "description": wording,
	"reason": wording, "cause": wording, "title": wording, "innererror": wording, "metadata": wording,
	"raw": wording, "body": wording, "data": wording, "header": wording, "baseresp": wording,
	"statusmsg": wording, "faultstring": wording, "originalmessage": wording, "externalmodelmessage": wording,

	"code": label, "type": label, "object": label, "status": label,
	"errorcode": label, "errortype": label, "statuscode": label,

	"nctx": figure, "nprompttokens": figure,

	"response": carrier, "choices": carrier,
}

var (
	// objectStart finds JSON, be it a whole body or quoted in a gateway's message.
	objectStart = regexp.MustCompile(`\{\s*"`)
	// echoStart finds where a validator or gateway begins to quote the request.
	echoStart = regexp.MustCompile(`'(?:input|content|body)': |input_value=|\bMessages: ` + "`")
)

// errorText returns the text of the error in body, a line for each field, or ""
// if body is not an error. If failed is set, the status has already said it is.
func errorText(body []byte, failed bool) string {
	if !failed && !mayBeError(body) {
		return ""
	}
	e := envelope{failed: failed}
	if failed {
		e.prose(body, 0)
	} else {
		_, _ = e.document(body, 0) // What precedes a syntax error still counts.
	}
	if !e.failed {
		return ""
	}
	return strings.Join(e.lines, "\n")
}

// mayBeError spares ordinary replies a parse. An envelope that is sent with a
// success status has a name that ends in "code" or "msg", or spells "error"
// other than in `"error":null`.
func mayBeError(body []byte) bool {
	if bytes.Contains(body, []byte(`de":`)) || bytes.Contains(body, []byte(`sg":`)) {
		return true
	}
	for {
		_, rest, found := bytes.Cut(body, []byte("rror"))
		if !found {
			return false
		}
		if !bytes.HasPrefix(rest, []byte(`":null`)) && !bytes.HasPrefix(rest, []byte(`": null`)) {
			return true
		}
		body = rest
	}
}

// An envelope collects the text of an error from however many layers wrap it.
type envelope struct {
	failed bool
	lines  []string
	size   int
}

func (e *envelope) add(line string) {
	line = strings.TrimSpace(line)
	if room := maxText - e.size; len(line) > room {
		line = strings.TrimRight(line[:room], "0123456789,") // Half a figure is a wrong one.
	}
	if line != "" && !slices.Contains(e.lines, line) {
		e.lines = append(e.lines, line)
		e.size += len(line)
	}
}

// prose collects free text, and the errors in any JSON objects within it.
func (e *envelope) prose(text []byte, depth int) {
	for len(text) > 0 && e.size < maxText {
		plain := text
		if at := objectStart.FindIndex(text); at != nil {
			plain = text[:at[0]]
		}
		if at := echoStart.FindIndex(plain); at != nil {
			e.add(string(plain[:at[0]]))
			return
		}
		e.add(string(plain))
		text = text[len(plain):]
		n, err := e.document(text, depth+1)
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return
		}
		text = text[min(max(n, 1), len(text)):]
	}
}

// document collects from the JSON value that text starts with, and returns how
// many bytes it read.
func (e *envelope) document(text []byte, depth int) (int, error) {
	dec := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	err := e.value(dec, "", wording, depth)
	return int(dec.InputOffset()), err
}

func (e *envelope) value(dec *jsontext.Decoder, name string, r role, depth int) error {
	if r == skipped || depth > maxDepth {
		return dec.SkipValue()
	}
	tok, err := dec.ReadToken()
	if err != nil {
		return err
	}
	switch tok.Kind() {
	case '{':
		return e.object(dec, r, depth+1)
	case '[':
		for dec.PeekKind() != ']' {
			if err := e.value(dec, name, r, depth+1); err != nil {
				return err
			}
		}
		_, err = dec.ReadToken()
	case '"':
		e.scalar(name, r, tok.String(), depth)
	case '0':
		if number := tok.String(); dec.PeekKind() != 0 { // A body may be cut in mid-number.
			e.scalar(name, r, number, depth)
		}
	default: // null and booleans say nothing.
	}
	return err
}

func (e *envelope) object(dec *jsontext.Decoder, outer role, depth int) error {
	for dec.PeekKind() != '}' {
		tok, err := dec.ReadToken()
		if err != nil {
			return err
		}
		name := strings.ReplaceAll(strings.ToLower(tok.String()), "_", "")
		r := roles[name]
		if outer == carrier && r != failure {
			r = skipped
		}
		e.failed = e.failed || outer == failure
		if err := e.value(dec, name, r, depth); err != nil {
			return err
		}
	}
	_, err := dec.ReadToken()
	return err
}

func (e *envelope) scalar(name string, r role, text string, depth int) {
	switch r {
	case failure, wording:
		failed := e.failed || r == failure && text != ""
		e.prose([]byte(text), depth)
		e.failed = failed // An error that is only quoted does not make the body one.
	case label:
		badCode := strings.HasSuffix(name, "code") && !slices.Contains([]string{"", "0", "200"}, text)
		e.failed = e.failed || badCode || strings.HasSuffix(text, "error")
		e.add(text)
	case figure:
		e.add(name + "=" + text)
	case skipped, carrier:
	}
}
