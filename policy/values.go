package policy

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/net/http/httpguts"

	"github.com/pleat/pleat/history"
)

// entries returns the values of a mapping. An absent or empty node has none.
func (r *reader) entries(n *node) []*node {
	if n == nil || n.kind == nullNode {
		return nil
	}
	if n.kind != mapNode {
		r.want(n, `a mapping of "key: value" pairs`)
		return nil
	}
	return n.children
}

// list returns the items of a list. An absent or empty node has none.
func (r *reader) list(n *node) []*node {
	if n == nil || n.kind == nullNode {
		return nil
	}
	if n.kind != listNode {
		r.want(n, `a list: start each item with "- ", or write [a, b]`)
		return nil
	}
	for _, item := range n.children {
		item.label = "each item of " + n.label
	}
	return n.children
}

// fields holds the function that reads each key of a mapping.
type fields map[string]func(*node)

func (r *reader) mapping(n *node, known fields) {
	for _, value := range r.entries(n) {
		if read, ok := known[value.key]; ok {
			read(value)
		} else {
			r.unknown(value.line, "key", value.key, slices.Collect(maps.Keys(known)))
		}
	}
}

// require reports a mapping that lacks a key.
func (r *reader) require(n *node, key, example string) {
	if (n.kind == mapNode || n.kind == nullNode) && n.get(key) == nil {
		r.fail(n.line, "%s needs %q, as in {%s: %s}", n.label, key, key, example)
	}
}

// tagged returns the fields of the struct that v points to, by their yaml tags.
// A field's Go type decides how it is written; an int64 is a size in bytes.
func (r *reader) tagged(v any, leastInt int) fields {
	known := fields{}
	for field, value := range reflect.ValueOf(v).Elem().Fields() {
		key, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if key == "" || key == "-" {
			continue
		}
		switch p := value.Addr().Interface().(type) {
		case *string:
			known[key] = into(r, p, parseText)
		case *bool:
			known[key] = into(r, p, parseBool)
		case *int:
			known[key] = into(r, p, intFrom(leastInt))
		case *int64:
			known[key] = into(r, p, parseSize)
		case *time.Duration:
			known[key] = into(r, p, parseDuration)
		case *[]string:
			known[key] = func(n *node) {
				items := r.list(n)
				*p = make([]string, len(items))
				for i, item := range items {
					into(r, &(*p)[i], parseText)(item)
				}
			}
		default:
			panic(fmt.Sprintf("policy: no reader for %s %s", field.Name, field.Type))
		}
	}
	return known
}

// into returns a function that parses a scalar into dst, which a mistake leaves
// alone. A parse error continues a sentence that starts with the key.
func into[T any](r *reader, dst *T, parse func(string) (T, error)) func(*node) {
	return func(n *node) {
		text, ok := r.text(n)
		if !ok {
			return
		}
		v, err := parse(text)
		if err != nil {
			r.fail(n.line, "%s %v", n.label, err)
			return
		}
		*dst = v
	}
}

var variable = regexp.MustCompile(`\$\$\{|\$\{(?:([A-Za-z_]\w*)\})?`)

// text returns a scalar with ${NAME} expanded. What a variable holds is never
// read as YAML or expanded again.
func (r *reader) text(n *node) (text string, ok bool) {
	if n.kind == nullNode {
		r.fail(n.line, "%s has no value (give it one, or remove it)", n.label)
		return "", false
	}
	if n.kind != scalarNode {
		r.want(n, "a single value, not a list or mapping")
		return "", false
	}
	ok = true
	text = variable.ReplaceAllStringFunc(n.text, func(ref string) string {
		switch ref {
		case "$${":
			return "${"
		case "${":
			ok = false
			r.fail(n.line, "%s has a malformed variable (write ${NAME}, or $${ for a literal ${)", n.label)
			return ""
		}
		name := ref[2 : len(ref)-1]
		value, set := r.options.Env(name)
		if !set {
			ok = false
			r.fail(n.line, "environment variable %s is not set (set it, or write $${ for a literal ${)", name)
		}
		return value
	})
	return text, ok
}

// headers reads a mapping of HTTP headers.
func (r *reader) headers(n *node) http.Header {
	h := http.Header{}
	for _, entry := range r.entries(n) {
		name, err := parseHeaderName(entry.key)
		if err != nil {
			r.fail(entry.line, "%s %v", entry.label, err)
			continue
		}
		if h[name] != nil {
			r.fail(entry.line, "duplicate header %s (header names ignore case)", entry.label)
		}
		h[name] = make([]string, 1)
		into(r, &h[name][0], parseHeaderValue)(entry)
	}
	return h
}

func parseText(s string) (string, error) { return s, nil }

func parseName(s string) (string, error) {
	if s == "" {
		return "", errors.New("must not be empty")
	}
	return s, nil
}

func parseBool(s string) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(s)) {
	case "true":
		return true, nil
	case "false":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

// digits prepares a number for strconv, allowing YAML's 60_000.
func digits(s string) string { return strings.ReplaceAll(strings.TrimSpace(s), "_", "") }

func intFrom(least int) func(string) (int, error) {
	return func(s string) (int, error) {
		v, err := strconv.ParseInt(digits(s), 10, 32)
		if err != nil || int(v) < least {
			return 0, fmt.Errorf("must be a whole number from %d to %d, in plain digits", least, math.MaxInt32)
		}
		return int(v), nil
	}
}

func parseSize(s string) (int64, error) {
	const most = 1 << 50
	v, err := humanize.ParseBytes(digits(s))
	// ParseBytes drops commas, and so would read 1,5GiB as 15.
	if err != nil || v == 0 || v > most || strings.Contains(s, ",") {
		return 0, errors.New("must be a positive size, such as 512MiB or 1.5GiB")
	}
	return int64(v), nil
}

func parseDuration(s string) (time.Duration, error) {
	v, err := time.ParseDuration(strings.TrimSpace(s))
	if err != nil || v <= 0 {
		return 0, errors.New("must be a positive duration with a unit, such as 30s or 5m")
	}
	return v, nil
}

func parseHeaderName(s string) (string, error) {
	if !httpguts.ValidHeaderFieldName(s) {
		return "", errors.New("must be a header name, such as X-Team")
	}
	name := http.CanonicalHeaderKey(s)
	if name == "Host" { // net/http keeps it apart from the other headers.
		return "", errors.New("cannot be the Host header (use another, such as X-Team)")
	}
	return name, nil
}

// parseHeaderValue trims the newline that a secret read from a file ends in.
func parseHeaderValue(s string) (string, error) {
	s = strings.TrimSpace(s)
	if s == "" || !httpguts.ValidHeaderFieldValue(s) {
		return "", errors.New("must be one line of text, and not empty")
	}
	return s, nil
}

func parseURL(s string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(s))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, errors.New("must be a URL that starts with http:// or https:// and names a host")
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && err != nil {
		return nil, errors.New("must have a port of at most 65535")
	}
	if u.Fragment != "" {
		return nil, errors.New("must not have a #fragment (write a literal # as %23)")
	}
	return u, nil
}

func parseUpstream(s string) (*url.URL, error) {
	u, err := parseURL(s)
	if err != nil {
		return nil, err
	}
	if u.User != nil {
		return nil, errors.New("must not hold a user or password (credentials go in headers)")
	}
	u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), strings.TrimRight(u.RawPath, "/")
	if _, ok := history.EndpointAt(u.Path); ok {
		return nil, errors.New("must be a base URL, such as https://api.openai.com/v1 (remove the endpoint from its end)")
	}
	return u, nil
}
