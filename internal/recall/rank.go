package recall

import (
	"cmp"
	"math/bits"
	"slices"
	"unicode/utf8"
)

// one is 1.0 in the fixed-point numbers of this file. Floating point rounds
// differently from one processor to the next, which could reorder passages.
const one = 1 << 10

// Weights, in percent.
const (
	phraseBonus  = 50 // for a term that follows the same term as in the question
	topicShare   = 30 // of the best match within topicReach, lent to a passage
	otherSpeaker = 40 // of its score, left to a passage by someone the question does not name
	worthQuoting = 22 // of the best passage's score, needed to be quoted with it

	// Some passage must hold this much of a question, weighted by rarity. One that
	// does not say it is about the conversation may share a word with it by chance.
	coverOurs  = 15
	coverOther = 55
)

const (
	topicReach = 8 // passages
	recurring  = 3 // passages that make a name more than a passing mention
)

// lent is the share of a match's score, in percent, that goes to each passage
// from two before it to two after. An answer tends to follow the words asked for.
var lent = [...]int64{15, 25, 100, 45, 25}

// rank returns the passages worth quoting for q, best first, and whether q is
// plainly about this conversation.
func (x *Index) rank(q question) (ranked []int, ours bool) {
	named := x.named(q)
	ours = q.ours || named.any() || slices.ContainsFunc(q.names, x.familiar)
	scores, cover := x.match(q, named.terms)
	if cover < coverOurs || cover < coverOther && !ours {
		return nil, ours
	}
	scores = spread(scores)
	if named.any() {
		for p, score := range scores {
			if score > 0 && !named.wrote(x.sources[x.passages[p].source]) {
				scores[p] = score * otherSpeaker / 100
			}
		}
	}
	return best(scores), ours
}

// familiar reports whether the conversation has come back to a name.
func (x *Index) familiar(name string) bool {
	_, passages := x.usesOf(termOf(name))
	return passages >= recurring
}

// match scores each passage by BM25. It also returns the most of q that any one
// passage holds, in percent, not counting the names of speakers.
func (x *Index) match(q question, names []string) (scores []int64, cover int64) {
	scores = make([]int64, len(x.passages))
	held := make([]int32, len(x.passages))
	hasWords := slices.ContainsFunc(q.terms, func(t string) bool { return !isPair(t) && !slices.Contains(names, t) })
	var whole, most int64
	for i, name := range q.terms {
		if slices.Index(q.terms, name) < i {
			continue
		}
		uses, passages := x.usesOf(name)
		weight := x.rarity(passages)
		share := weight
		switch {
		case slices.Contains(names, name):
			weight, share = weight/2, 0
		case isPair(name) && hasWords: // a pair may straddle two words, or be grammar
			share = 0
		}
		whole += share
		previous, inPhrase := x.ids[q.terms[max(i-1, 0)]]
		for len(uses) > 0 {
			p, times, percent := uses[0].passage, int64(0), int64(100)
			for ; len(uses) > 0 && uses[0].passage == p; uses = uses[1:] {
				times++
				if i > 0 && inPhrase && uses[0].previous == previous {
					percent = 100 + phraseBonus
				}
			}
			scores[p] += x.bm25(weight*percent/100, times, x.passages[p])
			held[p] += int32(share)
			most = max(most, int64(held[p]))
		}
	}
	return scores, 100 * most / max(whole, 1)
}

// isPair reports whether segment made t from two characters.
func isPair(t string) bool {
	first, size := utf8.DecodeRuneInString(t)
	c := classify(first)
	return size < len(t) && (c == ideograph || c == syllable)
}

// rarity is BM25's inverse document frequency. A term that no passage has
// counts as one that a single passage has.
func (x *Index) rarity(passages int) int64 {
	return max(log2(2*len(x.passages)+2)-log2(2*max(passages, 1)+1), 1)
}

// bm25 scores a term that p uses so many times, with k1 = 1 and b = 0.5.
func (x *Index) bm25(weight, times int64, p passage) int64 {
	relativeLength := one * int64(p.length) * int64(len(x.passages)) / int64(len(x.uses))
	return weight * 2 * one * times / (one*times + (one+relativeLength)/2)
}

// log2 is linear between powers of two, which is within 0.09 of the real thing.
func log2(n int) int64 {
	whole := bits.Len(uint(n)) - 1
	return int64(whole-1)*one + int64(n)*one>>whole
}

// spread lets matches lend weight to the passages around them.
func spread(matches []int64) []int64 {
	scores := make([]int64, len(matches))
	for p, score := range matches {
		if score == 0 {
			continue
		}
		for i, share := range lent {
			if to := p + i - len(lent)/2; 0 <= to && to < len(scores) {
				scores[to] += score * share
			}
		}
	}
	for p, score := range scores {
		if score > 0 {
			scores[p] += topicShare * slices.Max(matches[max(p-topicReach, 0):min(p+topicReach+1, len(matches))])
		}
	}
	return scores
}

// best returns the passages that score near enough to the best one, in order
// of score. Of two equals the later comes first, as it may correct the other.
func best(scores []int64) []int {
	least := max(slices.Max(scores)*worthQuoting/100, 1)
	var ranked []int
	for p, score := range scores {
		if score >= least {
			ranked = append(ranked, p)
		}
	}
	slices.SortFunc(ranked, func(a, b int) int { return cmp.Or(cmp.Compare(scores[b], scores[a]), b-a) })
	return ranked
}
