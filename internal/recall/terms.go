package recall

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/russian"
	"github.com/clipperhouse/uax29/v2/words"
)

// A class says how a segment of text becomes search terms.
type class uint8

const (
	separator class = iota // white space, punctuation or a symbol
	word                   // a whole word, to be stemmed
	ideograph              // a character that means something alone and more in a pair
	syllable               // a character that means something only in a pair
)

func classify(r rune) class {
	switch {
	case !unicode.IsLetter(r) && !unicode.IsDigit(r) && r != '_':
		return separator
	case r < 0x0E00: // no script before Thai is written without spaces
		return word
	case strings.ContainsRune(particles, r):
		return separator
	case unicode.Is(unicode.Han, r):
		return ideograph
	case unicode.In(r, unicode.Hiragana, unicode.Hangul, unicode.Thai):
		return syllable
	}
	return word
}

// segment yields the words of text as written. Scripts that need a dictionary
// to find their words yield overlapping pairs of characters instead.
func segment(text string, yield func(string, class)) {
	last, lastAt := separator, 0
	for segments := words.FromString(text); segments.Next(); {
		s := segments.Value()
		first, _ := utf8.DecodeRuneInString(s)
		c := classify(first)
		if c == word {
			yield(s, c)
		}
		if c == word || c == separator {
			last = c
			continue
		}
		for i := range s {
			at := segments.Start() + i
			_, size := utf8.DecodeRuneInString(s[i:])
			end := at + size
			if c == last {
				yield(text[lastAt:end], c)
			}
			if c == ideograph {
				yield(text[at:end], c)
			}
			last, lastAt = c, at
		}
	}
}

// lower gives text the one spelling that the word lists use.
func lower(text string) string {
	return strings.ReplaceAll(strings.ToLower(text), "’", "'")
}

// termOf returns the term that all forms of a word share, or "" for a word too
// common to search by.
func termOf(written string) string {
	w := lower(written)
	if base, ok := baseForms[w]; ok {
		w = base
	}
	if w = strings.TrimSuffix(w, "'s"); stopWords[w] {
		return ""
	}
	env := snowballstem.NewEnv(w)
	switch first, _ := utf8.DecodeRuneInString(w); {
	case unicode.Is(unicode.Latin, first):
		english.Stem(env)
	case unicode.Is(unicode.Cyrillic, first):
		russian.Stem(env)
	}
	return env.Current()
}

// termsOf returns the terms of a short text, in order.
func termsOf(text string) []string {
	var terms []string
	segment(text, func(s string, c class) {
		if c == word {
			s = termOf(s)
		}
		if s != "" {
			terms = append(terms, s)
		}
	})
	return terms
}
