package tokens

// A grammar splits text into pieces, which tokens never span. It stands for one
// of tiktoken's regular expressions, whose alternatives are, in order:
//
//	contraction   (?i:'s|'t|'re|'ve|'m|'ll|'d)                  cl100k only
//	word          [^\r\n\p{L}\p{N}]?\p{L}+                      cl100k
//	              [^\r\n\p{L}\p{N}]?upper*lower+contraction?    o200k
//	              [^\r\n\p{L}\p{N}]?upper+lower*contraction?    o200k
//	number        \p{N}{1,3}
//	symbols        ?[^\s\p{L}\p{N}]+[\r\n]*                     o200k: [\r\n/]*
//	spaces        \s*[\r\n]+|\s+(?!\S)|\s+
type grammar struct {
	cased     bool  // words follow o200k's rules
	wordStart class // what a word begins with, after its optional lead
	trailer   byte  // what symbols take along, besides line breaks
}

var (
	o200kGrammar  = grammar{cased: true, wordStart: upper | lower, trailer: '/'}
	cl100kGrammar = grammar{wordStart: letter, trailer: '\n'}
)

// pieceEnd returns the end of the piece that starts at s[i].
func (g *grammar) pieceEnd(s string, i int) int {
	first, next := classAt(s, i)
	switch {
	case first&g.wordStart != 0:
		return g.wordEnd(s, i)
	case first&number != 0:
		return numberEnd(s, next)
	case next == len(s):
		return next
	}
	if !g.cased {
		if end := contractionEnd(s, i); end > i {
			return end
		}
	}
	second, _ := classAt(s, next)
	switch {
	case first&newline == 0 && second&g.wordStart != 0:
		return g.wordEnd(s, next)
	case first&space == 0, s[i] == ' ' && second&notSymbol == 0:
		return g.symbolsEnd(s, next)
	}
	return spacesEnd(s, i)
}

func (g *grammar) wordEnd(s string, i int) int {
	if !g.cased {
		return runEnd(s, i, letter)
	}
	// Letters without case are both upper and lower. When no small letter
	// follows the upper run, the pattern backs up to the last of those.
	caseless := 0
	for i < len(s) {
		c, next := classAt(s, i)
		if c&upper == 0 {
			if c&lower != 0 {
				return contractionEnd(s, runEnd(s, next, lower))
			}
			break
		}
		if c&lower != 0 {
			caseless = next
		}
		i = next
	}
	if caseless > 0 {
		i = caseless
	}
	return contractionEnd(s, i)
}

// runEnd returns the end of the run of runes in class c that starts at s[i].
func runEnd(s string, i int, c class) int {
	for i < len(s) {
		found, next := classAt(s, i)
		if found&c == 0 {
			break
		}
		i = next
	}
	return i
}

// contractionEnd returns the end of the contraction at s[i], or i if there is none.
func contractionEnd(s string, i int) int {
	if i+1 >= len(s) || s[i] != '\'' {
		return i
	}
	const small = 'a' - 'A'
	var last byte
	switch s[i+1] | small {
	case 's', 't', 'm', 'd':
		return i + 2
	case 'r', 'v':
		last = 'e'
	case 'l':
		last = 'l'
	}
	if i+2 < len(s) && s[i+2]|small == last {
		return i + 3
	}
	return i
}

// numberEnd returns the end of a number whose first digit ends at i.
func numberEnd(s string, i int) int {
	for digits := 1; digits < 3 && i < len(s); digits++ {
		c, next := classAt(s, i)
		if c&number == 0 {
			break
		}
		i = next
	}
	return i
}

func (g *grammar) symbolsEnd(s string, i int) int {
	for i < len(s) {
		c, next := classAt(s, i)
		if c&notSymbol != 0 {
			break
		}
		i = next
	}
	for i < len(s) && (s[i] == '\n' || s[i] == '\r' || s[i] == g.trailer) {
		i++
	}
	return i
}

// spacesEnd ends white space after its last line break. Without one, it leaves
// the last space to lead the next piece.
func spacesEnd(s string, start int) int {
	i, last, lineEnd := start, start, 0
	for i < len(s) {
		c, next := classAt(s, i)
		if c&space == 0 {
			break
		}
		if c&newline != 0 {
			lineEnd = next
		}
		last, i = i, next
	}
	switch {
	case lineEnd > 0:
		return lineEnd
	case i < len(s) && last > start:
		return last
	}
	return i
}
