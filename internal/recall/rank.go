package recall

import (
	"cmp"
	"math/bits"
	"slices"
)

// one is 1.0 in the fixed-point numbers of this file. Floating point rounds
// differently from one processor to the next, which could reorder passages.
const one = 1 << 10

// rank returns the passages that answer question, best first.
func (x *Index) rank(question string) []int {
	scores := make([]int64, len(x.passages))
	terms := termsOf(question)
	slices.Sort(terms)
	for _, name := range slices.Compact(terms) {
		id, ok := x.ids[name]
		if !ok {
			continue
		}
		t := x.terms[id]
		idf := log2(2*len(x.passages)+2) - log2(2*t.passages+1)
		for uses := t.uses; len(uses) > 0; {
			p, n := uses[0].passage, int64(0)
			for ; len(uses) > 0 && uses[0].passage == p; uses = uses[1:] {
				n += one
			}
			scores[p] += idf * 2 * n / (n + one/2 + one/2*int64(x.passages[p].length)*int64(len(x.passages))/int64(x.length))
		}
	}
	lent := slices.Clone(scores)
	var ranked []int
	for p := range scores {
		if p > 0 {
			lent[p] += scores[p-1] / 2
		}
		if p+1 < len(scores) {
			lent[p] += scores[p+1] / 4
		}
		if lent[p] > 0 {
			ranked = append(ranked, p)
		}
	}
	slices.SortFunc(ranked, func(a, b int) int { return cmp.Or(cmp.Compare(lent[b], lent[a]), b-a) })
	return ranked
}

// log2 is linear between powers of two, which is within 0.09 of the real thing.
func log2(n int) int64 {
	whole := bits.Len(uint(n)) - 1
	return int64(whole-1)*one + int64(n)*one>>whole
}
