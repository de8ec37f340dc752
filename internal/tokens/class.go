package tokens

import (
	"sync"
	"unicode"
	"unicode/utf8"
)

// A class is the set of character classes, among those that the split patterns
// name, to which a rune belongs.
type class uint8

const (
	letter  class = 1 << iota // \p{L}
	upper                     // [\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]
	lower                     // [\p{Ll}\p{Lm}\p{Lo}\p{M}]
	number                    // \p{N}
	space                     // \s
	newline                   // [\r\n]

	notSymbol = letter | number | space
)

// classes is indexed by rune. Most of it stays zero, and so takes no memory.
var classes [unicode.MaxRune + 1]class

var loadClasses = sync.OnceFunc(func() {
	for table, c := range map[*unicode.RangeTable]class{
		unicode.Lu:          letter | upper,
		unicode.Lt:          letter | upper,
		unicode.Ll:          letter | lower,
		unicode.Lm:          letter | upper | lower,
		unicode.Lo:          letter | upper | lower,
		unicode.M:           upper | lower,
		unicode.N:           number,
		unicode.White_Space: space,
	} {
		for _, r := range table.R16 {
			setClass(uint32(r.Lo), uint32(r.Hi), uint32(r.Stride), c)
		}
		for _, r := range table.R32 {
			setClass(r.Lo, r.Hi, r.Stride, c)
		}
	}
	classes['\r'] |= newline
	classes['\n'] |= newline
})

func setClass(lo, hi, stride uint32, c class) {
	for r := lo; r <= hi; r += stride {
		classes[r] = c
	}
}

// classAt returns the class of the rune at s[i], and where the rune ends.
func classAt(s string, i int) (c class, end int) {
	if b := s[i]; b < utf8.RuneSelf {
		return classes[b], i + 1
	}
	r, size := utf8.DecodeRuneInString(s[i:])
	return classes[r], i + size
}
