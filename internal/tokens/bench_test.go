package tokens

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// longPieces holds alphabets whose text is one piece, however long.
var longPieces = map[string][]string{
	"one_letter": {"a"},
	"letters":    strings.Split("abcdefghijklmnopqrstuvwxyz", ""),
	"dna":        strings.Split("ACGT", ""),
	"spaces":     {" "},
	"blanks":     {" ", " ", " ", " ", " ", "\t", "\n"},
	"rules":      {"--------", "========", "-", "*"},
	"han":        strings.Split("的一是不了人我在有他这中大来上国个到说们为子和你地出道也时年", ""),
	"invalid":    {"\xff", "\xff", "\xff", "!"},
}

// readFiles returns the text of each file that matches glob. A JSON file gives
// the strings in it, as those are what a request is counted by.
func readFiles(tb testing.TB, glob string) []string {
	tb.Helper()
	paths, err := filepath.Glob(glob)
	if err != nil || len(paths) == 0 {
		tb.Fatalf("no files match %q (%v)", glob, err)
	}
	var texts []string
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			tb.Fatal(err)
		}
		var value any = string(data)
		if filepath.Ext(path) == ".json" {
			if err := json.Unmarshal(data, &value); err != nil {
				tb.Fatal(err)
			}
		}
		texts = appendStrings(texts, value)
	}
	return texts
}

func appendStrings(texts []string, value any) []string {
	switch v := value.(type) {
	case string:
		return append(texts, v)
	case []any:
		for _, item := range v {
			texts = appendStrings(texts, item)
		}
	case map[string]any:
		for _, item := range v {
			texts = appendStrings(texts, item)
		}
	}
	return texts
}

// benchmarkCount counts texts. If cold, each pass starts with an empty cache.
func benchmarkCount(b *testing.B, e *Encoding, cold bool, texts ...string) {
	b.Helper()
	e.Load()
	b.SetBytes(int64(len(strings.Join(texts, ""))))
	b.ReportAllocs()
	for b.Loop() {
		if cold {
			clear(e.cache.sets[:])
		}
		for _, text := range texts {
			e.Count(text)
		}
	}
}

// BenchmarkFiles counts the files that PLEAT_BENCH_FILES matches, by default
// the source of the packages beside this one.
func BenchmarkFiles(b *testing.B) {
	texts := readFiles(b, cmp.Or(os.Getenv("PLEAT_BENCH_FILES"), "../*/*.go"))
	b.Run("o200k/cold", func(b *testing.B) { benchmarkCount(b, O200k, true, texts...) })
	b.Run("o200k/warm", func(b *testing.B) { benchmarkCount(b, O200k, false, texts...) })
	b.Run("cl100k/cold", func(b *testing.B) { benchmarkCount(b, CL100k, true, texts...) })
	b.Run("cl100k/warm", func(b *testing.B) { benchmarkCount(b, CL100k, false, texts...) })
}

// BenchmarkChinese counts clauses of common characters in random order, so no
// piece repeats.
func BenchmarkChinese(b *testing.B) {
	alphabet := append([]string{"，", "。", "，"}, longPieces["han"]...)
	benchmarkCount(b, O200k, true, randomText(rand.New(rand.NewPCG(1, 1)), alphabet, 100_000))
}

// BenchmarkMegabytePiece counts the worst input: 1 MiB with nowhere to split.
func BenchmarkMegabytePiece(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(longPieces)) {
		text := randomText(rand.New(rand.NewPCG(1, 1)), longPieces[name], 1<<20)[:1<<20]
		b.Run(name, func(b *testing.B) { benchmarkCount(b, O200k, true, text) })
	}
}

func BenchmarkLoad(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		unloaded(O200k).Load()
	}
}
