package tokens

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"fmt"
	"math"
	"math/bits"

	"github.com/pkoukk/tiktoken-go-loader/assets"
)

const (
	noRank       = math.MaxUint32 // the rank of what is not a token
	maxTokenSize = 128
	headSize     = 8
)

// A vocabulary maps tokens to their ranks. It is an open-addressing table
// without pointers, so the garbage collector never walks it.
type vocabulary struct {
	slots []slot
	tails []byte // each token's bytes past its head
	// pairs holds the ranks of the two-byte tokens, where every merge starts.
	pairs [1 << 16]uint32
	// seen has a bit set for each token's hash. Most lookups fail, and this is
	// small enough to say so from the processor's cache.
	seen [1 << 15]uint64
}

type slot struct {
	head     uint64 // the first headSize bytes
	tail     uint32 // where the rest is in tails
	rankSize uint32 // rank<<8 | size; zero in an empty slot
}

// readVocabulary reads a tiktoken file of size lines: a token in base64 and its
// rank, which is the line's index.
func readVocabulary(name string, size int) (*vocabulary, error) {
	file, err := assets.Assets.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()

	v := &vocabulary{slots: make([]slot, size*3/2)}
	for i := range v.pairs {
		v.pairs[i] = noRank
	}
	var token []byte
	lines := bufio.NewScanner(file)
	for rank := uint32(0); lines.Scan(); rank++ {
		encoded, _, _ := bytes.Cut(lines.Bytes(), []byte(" "))
		if token, err = base64.StdEncoding.AppendDecode(token[:0], encoded); err != nil {
			return nil, fmt.Errorf("%s: token %d: %w", name, rank, err)
		}
		v.add(string(token), rank)
	}
	return v, lines.Err()
}

func (v *vocabulary) add(token string, rank uint32) {
	if len(token) == 2 {
		v.pairs[pack(token)] = rank
	}
	head, hash := hashToken(token)
	v.seen[hash/64%uint64(len(v.seen))] |= 1 << (hash % 64)
	i := v.home(hash)
	for v.slots[i].rankSize != 0 {
		i = v.after(i)
	}
	v.slots[i] = slot{head: head, tail: uint32(len(v.tails)), rankSize: rank<<8 | uint32(len(token))}
	v.tails = append(v.tails, token[min(headSize, len(token)):]...)
}

// rank returns the rank of s, or noRank.
func (v *vocabulary) rank(s string) uint32 {
	if len(s) > maxTokenSize {
		return noRank
	}
	head, hash := hashToken(s)
	if v.seen[hash/64%uint64(len(v.seen))]&(1<<(hash%64)) == 0 {
		return noRank
	}
	for i := v.home(hash); v.slots[i].rankSize != 0; i = v.after(i) {
		t := &v.slots[i]
		if t.head == head && uint8(t.rankSize) == uint8(len(s)) &&
			(len(s) <= headSize || string(v.tails[t.tail:][:len(s)-headSize]) == s[headSize:]) {
			return t.rankSize >> 8
		}
	}
	return noRank
}

func (v *vocabulary) pairRank(a, b byte) uint32 {
	return v.pairs[uint16(a)|uint16(b)<<8]
}

// home returns the first slot to try for hash.
func (v *vocabulary) home(hash uint64) int {
	i, _ := bits.Mul64(hash, uint64(len(v.slots)))
	return int(i)
}

func (v *vocabulary) after(i int) int {
	if i++; i == len(v.slots) {
		return 0
	}
	return i
}

// hashToken returns the head of s, and a hash of its length and both its ends.
func hashToken(s string) (head, hash uint64) {
	const golden = 0x9e3779b97f4a7c15
	var end uint64
	if len(s) < headSize {
		head = pack(s)
	} else {
		head, end = load64(s, 0), load64(s, len(s)-8)
	}
	hi, lo := bits.Mul64(head^(end+uint64(len(s)))*golden, golden)
	return head, hi ^ lo
}

// pack returns s, of 1 to 7 bytes, as a little-endian integer. Overlapping
// reads spare it a loop.
func pack(s string) uint64 {
	n := uint(len(s))
	if n < 4 {
		return uint64(s[0]) | uint64(s[n/2])<<(n/2*8) | uint64(s[n-1])<<((n-1)*8)
	}
	return load32(s) | load32(s[n-4:])<<((n-4)*8)
}

func load32(s string) uint64 {
	return uint64(uint32(s[0]) | uint32(s[1])<<8 | uint32(s[2])<<16 | uint32(s[3])<<24)
}
