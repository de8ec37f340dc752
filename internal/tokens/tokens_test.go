package tokens

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode"

	"github.com/pkoukk/tiktoken-go"
	loader "github.com/pkoukk/tiktoken-go-loader"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	tiktoken.SetBpeLoader(loader.NewOfflineLoader())
	goleak.VerifyTestMain(m)
}

var references = sync.OnceValue(func() map[*Encoding]*tiktoken.Tiktoken {
	refs := map[*Encoding]*tiktoken.Tiktoken{}
	for _, e := range []*Encoding{O200k, CL100k} {
		ref, err := tiktoken.GetEncoding(strings.TrimSuffix(e.file, ".tiktoken"))
		if err != nil {
			panic(err)
		}
		refs[e] = ref
	}
	return refs
})

func checkAgainstTiktoken(t *testing.T, text string) {
	t.Helper()
	for e, ref := range references() {
		if got, want := e.Count(text), len(ref.EncodeOrdinary(text)); got != want {
			t.Fatalf("%s: Count(%.300q) = %d, tiktoken-go has %d", e.file, text, got, want)
		}
	}
}

// fragments has something of every class, and of every edge between classes.
var fragments = []string{
	"a", "e", "s", "t", "ll", "re", "VE", "D", "Z", "z", "the", "HTTP", "Server", "internationalisation",
	"'", "'s", "'LL", "'r", "’", "ſ", "K", "İ", "ǅ", "ʰ", "é", "É", "\u0301", "\u093e", "क", "я", "Я",
	"中", "文", "の", "한", "ع", "𠀀", "𝐀", "0", "42", "٣", "½", "Ⅷ",
	" ", " ", " ", "  ", "         ", "\t", "\n", "\n", "\r\n", "\r", "\v", "\u0085", "\u00a0", "\u2028", "\u3000", "\u200b",
	"/", "//", ".", ",", "_", "-", "(", "{", "`", "@", "[", "\"", "。", "😀", "\u200d", "\x00", "\x1c", "\x7f",
	"\xff", "\xe4\xb8", "\xed\xa0\xbd", "\ufffd", "<|endoftext|>",
}

func randomText(r *rand.Rand, from []string, n int) string {
	var b strings.Builder
	for range n {
		b.WriteString(from[r.IntN(len(from))])
	}
	return b.String()
}

func FuzzCountEqualsTiktoken(f *testing.F) {
	for _, seed := range []string{
		"", "x", "Hello, world!", "<|endoftext|> and <|im_start|>", "they'RE sure it's O'Neill's, isn't it'",
		"parseHTTPResponse XMLHttpRequest ABC中DEF 中ABC", "1234567 3.14159 ١٢٣٤", "a  \n\n  b \t c   ",
		"if (x) {\r\n\t// y\r\n}\n//z", "\u0301A \u0301\u0301a !\u0301", "今日は晴れです。明天下雨，", "👩‍👩‍👧 ok",
		"\xff\xfe a\xc3 \xed\xa0\xbd", strings.Repeat(" ", 300) + "x", strings.Repeat("ab", 700),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkAgainstTiktoken(t, text[:min(len(text), 4096)]) // The reference is quadratic.
	})
}

func TestMixedTextEqualsTiktoken(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 4000 {
		checkAgainstTiktoken(t, randomText(r, fragments, r.IntN(40)))
	}
}

func TestSourceCodeEqualsTiktoken(t *testing.T) {
	for _, text := range readFiles(t, "*.go") {
		checkAgainstTiktoken(t, text)
	}
}

func TestLongPiecesEqualTiktoken(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 2))
	for _, alphabet := range longPieces {
		checkAgainstTiktoken(t, randomText(r, alphabet, (2*firstWindow+r.IntN(500))/len(alphabet[0])))
	}
}

func TestWindowSizeDoesNotChangeTheCount(t *testing.T) {
	O200k.Load()
	r := rand.New(rand.NewPCG(3, 3))
	var m merger
	for name, alphabet := range longPieces {
		piece := randomText(r, alphabet, 3000)
		want := m.merge(O200k.vocab, piece)
		for _, size := range []int{4, 7, 16, 50, 128, firstWindow} {
			if got := m.count(O200k.vocab, piece, size); got != want {
				t.Errorf("%s: %d tokens in windows of %d, %d in one", name, got, size, want)
			}
		}
	}
}

func TestVocabularyHoldsEveryToken(t *testing.T) {
	for e := range references() {
		e.Load()
		ranks, err := loader.NewOfflineLoader().LoadTiktokenBpe(e.file)
		if err != nil {
			t.Fatal(err)
		}
		if len(ranks) != e.size {
			t.Errorf("%s has %d tokens, not %d", e.file, len(ranks), e.size)
		}
		for token, want := range ranks {
			if got := e.vocab.rank(token); got != uint32(want) {
				t.Fatalf("%s: rank(%q) = %d, want %d", e.file, token, got, want)
			}
		}
	}
}

func TestClassesAgreeWithUnicode(t *testing.T) {
	loadClasses()
	for r := rune(0); r <= unicode.MaxRune; r += 1 + r>>14 {
		c := classes[r]
		if c&letter != 0 != unicode.IsLetter(r) || c&number != 0 != unicode.IsNumber(r) || c&space != 0 != unicode.IsSpace(r) {
			t.Fatalf("%U has class %06b", r, c)
		}
	}
}

func TestConcurrentFirstUseAgrees(t *testing.T) {
	text := randomText(rand.New(rand.NewPCG(4, 4)), fragments, 20_000)
	want, fresh := CL100k.Count(text), unloaded(CL100k)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if got := fresh.Count(text); got != want {
				t.Errorf("Count = %d, want %d", got, want)
			}
		})
	}
	wg.Wait()
}

func unloaded(e *Encoding) *Encoding {
	return &Encoding{file: e.file, size: e.size, grammar: e.grammar}
}

func TestBlocksSplitAsSinglePiecesDo(t *testing.T) {
	loadClasses()
	ascii := slices.DeleteFunc(slices.Clone(fragments), func(s string) bool { return s[0] > unicode.MaxASCII })
	r := rand.New(rand.NewPCG(5, 5))
	pieces := 0
	for range 50_000 {
		// Drawing on a few fragments at a time gives long runs.
		from := []string{fragments[r.IntN(len(fragments))]}
		for range 1 + r.IntN(12) {
			from = append(from, ascii[r.IntN(len(ascii))])
		}
		text := randomText(r, from, blockSize+8)
		for _, g := range []*grammar{&o200kGrammar, &cl100kGrammar} {
			start := 0
			for ends := g.blockEnds(text); ends != 0; ends &= ends - 1 {
				got, want := bits.TrailingZeros64(ends), g.pieceEnd(text, start)
				if got != want {
					t.Fatalf("%+v: the piece at %d of %q ends at %d, not %d", *g, start, text, want, got)
				}
				start = got
				pieces++
			}
		}
	}
	if pieces < 100_000 {
		t.Errorf("blocks found only %d pieces", pieces)
	}
}
