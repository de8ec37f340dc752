package tokens

import (
	"math/bits"
	"unicode"
	"unicode/utf8"
)

// Splitting piece by piece spends its time on mispredicted branches. So ASCII
// text is split a block at a time, by arithmetic on masks that have one bit for
// each byte: x<<1 marks the bytes that follow those in x, and x>>1 those before.

const (
	blockSize = 64
	eachByte  = 0x0101010101010101
)

// The kinds of byte that a block tells apart, as bit positions. The rest are symbols.
const (
	kindUpper = iota
	kindLower
	kindDigit
	kindBlank // white space that is not a line break
	kindBreak
	kindSpace // ' ', which is also blank
	kindSlash
	kindHard // an apostrophe, or not ASCII
)

// kinds[b] has a 1 in its byte k if b is of kind k.
var kinds = func() (table [256]uint64) {
	for b := range rune(len(table)) {
		isBreak := b == '\r' || b == '\n'
		for kind, is := range [...]bool{
			kindUpper: unicode.IsUpper(b),
			kindLower: unicode.IsLower(b),
			kindDigit: unicode.IsDigit(b),
			kindBlank: unicode.IsSpace(b) && !isBreak,
			kindBreak: isBreak,
			kindSpace: b == ' ',
			kindSlash: b == '/',
			kindHard:  b == '\'',
		} {
			if is {
				table[b] |= 1 << (8 * kind)
			}
		}
		if b >= utf8.RuneSelf {
			// Also marked as a space, which tells it from an apostrophe.
			table[b] = 1<<(8*kindHard) | 1<<(8*kindSpace)
		}
	}
	return table
}()

// classify returns, for each kind, the mask of block's bytes of that kind.
func classify(block string) (m [8]uint64) {
	block = block[:blockSize]
	for i := range m {
		s := block[8*i : 8*i+8]
		m[i] = kinds[s[0]] | kinds[s[1]]<<1 | kinds[s[2]]<<2 | kinds[s[3]]<<3 |
			kinds[s[4]]<<4 | kinds[s[5]]<<5 | kinds[s[6]]<<6 | kinds[s[7]]<<7
	}
	// Word i now holds byte i of every mask: transpose them.
	a, e := exchange(m[0], m[4], 32, 0x00000000ffffffff)
	b, f := exchange(m[1], m[5], 32, 0x00000000ffffffff)
	c, g := exchange(m[2], m[6], 32, 0x00000000ffffffff)
	d, h := exchange(m[3], m[7], 32, 0x00000000ffffffff)
	a, c = exchange(a, c, 16, 0x0000ffff0000ffff)
	b, d = exchange(b, d, 16, 0x0000ffff0000ffff)
	e, g = exchange(e, g, 16, 0x0000ffff0000ffff)
	f, h = exchange(f, h, 16, 0x0000ffff0000ffff)
	m[0], m[1] = exchange(a, b, 8, 0x00ff00ff00ff00ff)
	m[2], m[3] = exchange(c, d, 8, 0x00ff00ff00ff00ff)
	m[4], m[5] = exchange(e, f, 8, 0x00ff00ff00ff00ff)
	m[6], m[7] = exchange(g, h, 8, 0x00ff00ff00ff00ff)
	return m
}

// exchange swaps the bits of x under mask<<shift with those of y under mask.
func exchange(x, y uint64, shift uint, mask uint64) (uint64, uint64) {
	diff := (x>>shift ^ y) & mask
	return x ^ diff<<shift, y ^ diff
}

// blockEnds returns the mask of the offsets at which pieces end in s, which
// starts with a piece and has at least blockSize bytes. It stops short of a
// possible contraction or a byte that is not ASCII, so it may find none.
func (g *grammar) blockEnds(s string) uint64 {
	if load64(s, 0)&(utf8.RuneSelf*eachByte) != 0 {
		return 0
	}
	m := classify(s)
	letters, digits, blanks, breaks := m[kindUpper]|m[kindLower], m[kindDigit], m[kindBlank], m[kindBreak]
	symbols := ^(letters | digits | blanks | breaks)

	var ends uint64
	trailers, contractions := breaks, m[kindHard]&(letters>>1|1<<63)
	if g.cased {
		ends = m[kindUpper] & (m[kindLower] << 1)
		trailers |= m[kindSlash]
		contractions &= letters << 1
	}

	// Symbols take along the line breaks after them. The carry of an addition
	// runs from the first of those to the last.
	first := breaks & (symbols << 1)
	trailers = trailers&^(trailers+first) | first
	symbols &^= trailers
	breaks &^= trailers

	// A space leads symbols. A blank, or a symbol that starts a piece, leads a word.
	symbolStarts := runStarts(symbols) &^ (m[kindSpace] << 1)
	ends |= symbolStarts | runStarts(letters)&^((blanks|symbolStarts)<<1)

	fourths := digits & (digits << 1) & (digits << 2)
	for starts := runStarts(digits); starts != 0; starts = starts << 3 & fourths {
		ends |= starts
	}

	// White space is cut after its last line break, and before its last blank.
	white, afterBreak := blanks|breaks, blanks&(breaks<<1)
	for inner := blanks & (breaks >> 1); inner != 0; inner = inner >> 1 & blanks {
		afterBreak &^= inner
	}
	ends |= runStarts(white) | afterBreak | blanks&^(white>>1)

	// Where white space is cut depends on what follows it, so what is settled
	// ends at the last other byte before a hard one.
	hard := contractions | m[kindHard]&m[kindSpace]
	settled := bits.Len64((hard&-hard - 1) &^ white)
	return ends & (1<<settled - 1) &^ 1
}

func runStarts(mask uint64) uint64 {
	return mask &^ (mask << 1)
}
