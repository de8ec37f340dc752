package tokens

import (
	"slices"
	"sync"
)

// firstWindow is how many bytes of a long piece are merged at a time.
const firstWindow = 8 * maxTokenSize

var mergers = sync.Pool{New: func() any { return new(merger) }}

// A merger is the working memory of byte-pair encoding, which joins the
// neighbouring parts that make the lowest-ranked token until no two make one.
// A part is known by the offset at which it starts.
type merger struct {
	next, prev []int32
	// tree is a heap in tournament form. The leaf at len(next)+i holds rank<<32|i
	// for joining part i to the next one, and a node holds the least below it.
	tree []uint64
}

// count returns the number of tokens in piece, merging size bytes at a time so
// that a huge piece takes linear time and little memory.
//
// The result is exact, because a run of tokens is the encoding of its text if
// each two neighbours are the encoding of theirs. So windows overlap by one
// token, and must agree on it. If they do not, they were too small.
func (m *merger) count(v *vocabulary, piece string, size int) int {
	var (
		merged     string // the window that m holds
		kept, last int    // its last settled token: how many precede it, and where it starts
		shared     int32  // that token's size
		total      int
	)
	for rest := piece; ; rest = rest[last:] {
		window := rest[:min(size, len(rest))]
		if window != merged || len(window) == len(rest) { // A run of one character repeats its windows.
			n := m.merge(v, window)
			if shared > 0 && m.next[0] != shared {
				return m.count(v, piece, 2*size)
			}
			if len(window) == len(rest) {
				return total + n
			}
			merged = window
			kept, last = m.partAt(size - size/4)
		}
		if shared > 0 && m.next[0] != shared || last == 0 {
			return m.count(v, piece, 2*size)
		}
		total += kept
		shared = m.next[last] - int32(last)
	}
}

// partAt returns the index and start of the part that covers offset.
func (m *merger) partAt(offset int) (index, start int) {
	for int(m.next[start]) <= offset {
		index, start = index+1, int(m.next[start])
	}
	return index, start
}

// merge encodes s, leaving its parts in m, and returns their number.
func (m *merger) merge(v *vocabulary, s string) int {
	n := len(s)
	m.next = slices.Grow(m.next[:0], n)[:n]
	m.prev = slices.Grow(m.prev[:0], n)[:n]
	m.tree = slices.Grow(m.tree[:0], 2*n)[:2*n]
	next, prev, tree := m.next, m.prev, m.tree
	for i := range n {
		next[i], prev[i] = int32(i+1), int32(i-1)
		rank := uint32(noRank)
		if i+1 < n {
			rank = v.pairRank(s[i], s[i+1])
		}
		tree[n+i] = uint64(rank)<<32 | uint64(i)
	}
	for i := n - 1; i > 0; i-- {
		tree[i] = min(tree[2*i], tree[2*i+1])
	}

	parts := n
	for ; tree[1]>>32 != noRank; parts-- {
		part := int32(tree[1])
		joined := next[part]
		end := next[joined]
		next[part] = end
		m.setRank(joined, noRank)

		rank := uint32(noRank)
		if int(end) < n {
			prev[end] = part
			rank = v.rank(s[part:next[end]])
		}
		m.setRank(part, rank)
		if before := prev[part]; before >= 0 {
			m.setRank(before, v.rank(s[before:end]))
		}
	}
	return parts
}

func (m *merger) setRank(part int32, rank uint32) {
	tree, least := m.tree, uint64(rank)<<32|uint64(part)
	i := len(m.next) + int(part)
	for ; i > 1; i >>= 1 {
		tree[i] = least
		least = min(least, tree[i^1])
	}
	tree[1] = least
}
