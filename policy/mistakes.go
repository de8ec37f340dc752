package policy

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// A reader turns YAML into a [Config]. It notes a mistake and carries on, so
// that one run reports them all.
//
// Messages quote names but never values, as any value may be a secret.
type reader struct {
	options  Options
	mistakes []mistake
}

type mistake struct {
	line    int
	message string
}

func (r *reader) fail(line int, format string, args ...any) {
	// What an alias repeats is reported once.
	if m := (mistake{line, fmt.Sprintf(format, args...)}); !slices.Contains(r.mistakes, m) {
		r.mistakes = append(r.mistakes, m)
	}
}

// want reports that a node is not what its place calls for.
func (r *reader) want(n *node, what string) {
	if n.kind != brokenNode {
		r.fail(n.line, "%s must be %s", n.label, what)
	}
}

// unknown reports a name that is not among the known ones, and the likeliest fix.
func (r *reader) unknown(line int, what, name string, known []string) {
	slices.Sort(known)
	hint := "expected one of: " + strings.Join(known, ", ")
	if guess := nearest(name, known); guess != "" {
		hint = fmt.Sprintf("did you mean %q?", guess)
	}
	r.fail(line, "unknown %s %s (%s)", what, quoteName(name), hint)
}

// err returns the mistakes in the file's order, or nil.
func (r *reader) err(file string) error {
	slices.SortStableFunc(r.mistakes, func(a, b mistake) int { return cmp.Compare(a.line, b.line) })
	errs := make([]error, len(r.mistakes))
	for i, m := range r.mistakes {
		errs[i] = fmt.Errorf("%s:%d: %s", file, m.line, m.message)
	}
	return errors.Join(errs...)
}

// nearest returns the known name that name is a misspelling or a part of, or "".
func nearest(name string, known []string) string {
	name = strings.ToLower(name)
	best, least := "", utf8.RuneCountInString(name)/3+2
	for _, k := range known {
		if d := levenshtein.ComputeDistance(name, strings.ToLower(k)); d < least {
			best, least = k, d
		}
	}
	for _, k := range known {
		if best == "" && len(name) > 2 && strings.Contains(k, name) {
			best = k
		}
	}
	return best
}

// quoteName quotes a name as far as it looks like one. A missing space, as in
// "{api_key:secret}", makes a value part of its key.
func quoteName(name string) string {
	const maxRunes = 32
	runes := []rune(name)
	for i, c := range runes {
		if i == maxRunes || !unicode.IsLetter(c) && !unicode.IsDigit(c) && !strings.ContainsRune("_-.*/${}", c) {
			return strconv.Quote(string(runes[:i+1]) + "...")
		}
	}
	return strconv.Quote(name)
}
