package recall

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
)

func latinWord(rank uint64) string    { return "k" + strconv.FormatUint(rank, 36) + " " }
func hanCharacter(rank uint64) string { return string(rune(0x4E00 + rank%4000)) }

// madeUp returns a chat of n words whose frequencies follow Zipf's law.
// It has no stop words, so it is harder to index than prose.
func madeUp(n int, spell func(rank uint64) string) []Source {
	ranks := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 8, 30_000)
	var messages []string
	for n > 0 {
		var text strings.Builder
		for range 5 + ranks.Uint64()%200 {
			text.WriteString(spell(ranks.Uint64()))
			if n--; n%15 == 0 {
				text.WriteString("! ")
			}
		}
		messages = append(messages, text.String())
	}
	return chat(messages...)
}

func BenchmarkNewIndex(b *testing.B) {
	for _, script := range []struct {
		name  string
		spell func(uint64) string
	}{{"latin", latinWord}, {"han", hanCharacter}} {
		for _, n := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprintf("%s/%d", script.name, n), func(b *testing.B) {
				sources, size := madeUp(n, script.spell), 0
				for b.Loop() {
					size = NewIndex(sources).Size()
				}
				b.ReportMetric(float64(size)/(1<<20), "MiB-held")
			})
		}
	}
}

func BenchmarkQuote(b *testing.B) {
	x := NewIndex(madeUp(1_000_000, latinWord))
	question := "What did we say of " + latinWord(20) + latinWord(300) + latinWord(4000) + "?"
	for b.Loop() {
		if x.Quote(question, 2400, countWords) == "" {
			b.Fatal("nothing quoted")
		}
	}
}

func BenchmarkAsks(b *testing.B) {
	message := strings.Repeat("The tiles came today and the plumber is booked. ", 4) + "Any plans for the weekend?"
	for b.Loop() {
		Asks(message)
	}
}
