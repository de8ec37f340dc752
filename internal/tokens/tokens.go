// Package tokens counts the tokens in a text as OpenAI's tiktoken does, without
// producing them.
//
// A text is split into pieces (split.go, block.go). A piece that is in the
// vocabulary (vocabulary.go) is one token; any other is merged up from its bytes
// (merge.go). Most pieces repeat, so their counts are cached (cache.go).
package tokens

import (
	"math/bits"
	"sync"
	"unicode/utf8"
)

// The encodings of OpenAI's chat models.
var (
	// O200k is o200k_base, used from GPT-4o on.
	O200k = &Encoding{file: "o200k_base.tiktoken", size: 199_998, grammar: o200kGrammar}
	// CL100k is cl100k_base, used by GPT-3.5 and GPT-4.
	CL100k = &Encoding{file: "cl100k_base.tiktoken", size: 100_256, grammar: cl100kGrammar}
)

// An Encoding counts tokens. It is safe for concurrent use.
type Encoding struct {
	file    string
	size    int // tokens in file
	grammar grammar

	once  sync.Once
	vocab *vocabulary
	cache *cache
}

// Load builds the vocabulary, which the first Count otherwise does.
// Later calls do nothing.
func (e *Encoding) Load() {
	e.once.Do(func() {
		loadClasses()
		vocab, err := readVocabulary(e.file, e.size)
		if err != nil {
			panic(err) // The file is compiled in, so no input leads here.
		}
		e.vocab, e.cache = vocab, newCache()
	})
}

// Count returns the number of tokens in text, in time proportional to its
// length. Special tokens such as <|endoftext|> are ordinary text, and each byte
// of invalid UTF-8 counts as U+FFFD. Valid text is counted without allocating.
func (e *Encoding) Count(text string) int {
	if text == "" {
		return 0
	}
	e.Load()
	if !utf8.ValidString(text) {
		text = string([]rune(text))
	}
	total := 0
	for text != "" {
		n, size := e.countBlock(text)
		if size == 0 {
			size = e.grammar.pieceEnd(text, 0)
			n = e.countPiece(text[:size])
		}
		total += n
		text = text[size:]
	}
	return total
}

// countBlock counts as many of the first pieces of text as can be split at once,
// and returns their size in bytes.
func (e *Encoding) countBlock(text string) (total, size int) {
	if len(text) < blockSize+shortPiece {
		return 0, 0
	}
	c, start := e.cache, 0
	for ends := e.grammar.blockEnds(text); ends != 0; ends &= ends - 1 {
		end := bits.TrailingZeros64(ends)
		n, ok := 0, false
		if end-start < shortPiece {
			n, ok = c.get(c.hashShort(load64(text, start), load64(text, start+8), end-start))
		}
		if !ok {
			n = e.countPiece(text[start:end])
		}
		total += n
		start = end
	}
	return total, start
}

func (e *Encoding) countPiece(piece string) int {
	hash := e.cache.hash(piece)
	n, ok := e.cache.get(hash)
	if ok {
		return n
	}
	if n = 1; e.vocab.rank(piece) == noRank {
		m := mergers.Get().(*merger)
		n = m.count(e.vocab, piece, firstWindow)
		mergers.Put(m)
	}
	e.cache.put(hash, n)
	return n
}

// load64 returns s[i:i+8] as a little-endian integer. It compiles to one load.
func load64(s string, i int) uint64 {
	s = s[i : i+8]
	return uint64(s[0]) | uint64(s[1])<<8 | uint64(s[2])<<16 | uint64(s[3])<<24 |
		uint64(s[4])<<32 | uint64(s[5])<<40 | uint64(s[6])<<48 | uint64(s[7])<<56
}
