package digest

import (
	"iter"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/pleat/pleat/history"
)

// A kind groups values in the digest.
type kind uint8

const (
	notValue kind = iota
	pathValue
	nameValue // from code
	idValue   // ids, numbers, dates, addresses: they mean little without their source
)

const (
	shortestValue = 4
	longestValue  = 200 // longer runs are encoded data
)

// Values returns the distinct exact values in a message: strings that a model
// could not guess and has to copy, such as paths, ids, numbers and names from code.
func Values(m *history.Message) []string {
	var found []string
	seen := map[string]bool{}
	for text := range texts(m.Parts) {
		for v := range scan(text) {
			if !seen[v] {
				seen[v], found = true, append(found, v)
			}
		}
	}
	return found
}

// texts yields what the parts say. A call yields its arguments' values,
// unescaped and without the names, which the tool's schema supplies.
func texts(parts []history.Part) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range parts {
			switch p := &parts[i]; p.Kind {
			case history.Text, history.Opaque:
				if !yield(p.Text) {
					return
				}
			case history.Call:
				for _, argument := range arguments(p.Text) {
					if !yield(argument) {
						return
					}
				}
			case history.Result:
				for text := range texts(p.Parts) {
					if !yield(text) {
						return
					}
				}
			}
		}
	}
}

// arguments yields the strings and numbers in a call's input, each with the
// name last seen. Input that is not a JSON object comes whole, with no name.
func arguments(input string) iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		if !strings.HasPrefix(strings.TrimSpace(input), "{") {
			yield("", input)
			return
		}
		dec := jsontext.NewDecoder(strings.NewReader(input), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
		name := ""
		for {
			token, err := dec.ReadToken()
			if err != nil {
				yield("", input[dec.InputOffset():])
				return
			}
			if token.Kind() != '"' && token.Kind() != '0' {
				continue
			}
			if in, n := dec.StackIndex(dec.StackDepth()); in == '{' && n%2 == 1 {
				name = token.String()
			} else if !yield(name, token.String()) {
				return
			}
		}
	}
}

// scan yields the values in a text, with their kinds.
func scan(text string) iter.Seq2[string, kind] {
	return func(yield func(string, kind) bool) {
		for at := 0; at < len(text); {
			start := at
			for at < len(text) && text[at] >= 'a' && text[at] <= 'z' {
				at++
			}
			if at < len(text) && text[at] == ' ' { // a plain word, as most are
				at++
				continue
			}
			for at < len(text) {
				n := valueRune(text, start, at)
				if n == 0 {
					break
				}
				at += n
			}
			switch {
			case at == start: // no run begins here
				at++
			case start > 0 && isMarkup(text[start-1], text[start]):
				start++
			}
			if at-start >= shortestValue {
				v := trim(text[start:at])
				if k := classify(v); k != notValue && !yield(v, k) {
					return
				}
			}
			if text[at-1] == '\\' && at < len(text) && strings.IndexByte("ntr", text[at]) >= 0 {
				at++ // an escape in quoted output, not the first letter of a word
			}
		}
	}
}

// isMarkup reports whether a run's first character belongs to what precedes it, as in </div> and f().name.
func isMarkup(before, first byte) bool {
	return first == '/' && before == '<' || first == '.' && (before == ')' || before == ']')
}

// trim takes the sentence's punctuation off a run.
func trim(run string) string {
	for run != "" && strings.IndexByte("./-:@+?&=#%~", run[len(run)-1]) >= 0 {
		run = run[:len(run)-1]
	}
	for run != "" && strings.IndexByte("-:+@", run[0]) >= 0 {
		run = run[1:]
	}
	if strings.Contains(run, "...") { // an ellipsis, or a test runner's dots
		return run[strings.LastIndex(run, "...")+3:]
	}
	return run
}

// valueRune returns the size of the character at text[at] if it continues the
// run that began at start, and 0 otherwise.
func valueRune(text string, start, at int) int {
	switch c := text[at]; {
	case c|0x20 >= 'a' && c|0x20 <= 'z' || isDigit(c) || c == '_' || c == '.' || c == '/' || c == '-' || c == '@' || c == '~':
		return 1
	case c == ':': // in a URL or a time of day
		rest, run := text[at+1:], text[start:at]
		if strings.HasPrefix(rest, "//") || isURL(run) || len(rest) > 1 && isDigit(rest[0]) && isDigit(rest[1]) && run != "" && isDigit(run[0]) && isDigit(run[len(run)-1]) {
			return 1
		}
	case c == '?' || c == '&' || c == '=' || c == '%' || c == '#' || c == '+':
		if isURL(text[start:at]) {
			return 1
		}
	case c >= utf8.RuneSelf && at > start:
		// Scripts written without spaces would glue prose to a value, unless it is a path.
		r, n := utf8.DecodeRuneInString(text[at:])
		if unicode.IsLetter(r) && (r < 0x0e00 || text[at-1] == '/' || text[at-1] >= utf8.RuneSelf) {
			return n
		}
	}
	return 0
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }

func isURL(s string) bool { return strings.Contains(s[:min(len(s), 16)], "://") }

func classify(v string) kind {
	if len(v) < shortestValue || len(v) > longestValue {
		return notValue
	}
	var letters, digits, capitals int
	var joined, slashed bool
	for i := range len(v) {
		switch c := v[i]; {
		case c >= 'a' && c <= 'z':
			letters++
		case c >= 'A' && c <= 'Z':
			letters, capitals = letters+1, capitals+1
			joined = joined || i > 0 && v[i-1] >= 'a' && v[i-1] <= 'z'
		case isDigit(c):
			digits++
		case c == '/':
			slashed = true
		case c == '_' || c == '.' || c == '@':
			joined = true
		}
	}
	switch {
	case letters+digits == 0:
		return notValue
	case letters > 0 && (slashed || isFileName(v)):
		return pathValue
	case digits*4 >= len(v) || digits > 0 && capitals == letters || strings.Contains(v, "@"):
		return idValue
	case joined || digits > 0:
		return nameValue
	}
	return notValue
}

var fileEndings = setOf(".c .cc .cfg .conf .cpp .cs .css .csv .go .h .html .ini .ipynb .java .js .json .jsonl .jsx .kt .lock .log .md .mjs " +
	".pdf .php .png .py .rb .rs .rst .sh .sql .svg .swift .toml .ts .tsx .txt .vue .xml .yaml .yml")

func isFileName(v string) bool { return fileEndings[path.Ext(v)] }

func setOf(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}
