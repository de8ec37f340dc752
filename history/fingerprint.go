package history

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	stdhash "hash"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
)

// describe builds a message's Item, but for its place in the chain.
func describe(m *Message) *Item {
	it := &Item{Hash: hash(m.Raw), Size: len(m.Raw), Role: m.Role, Ordinal: -1, Sum: m.Sum(), hides: m.hides, tokens: new(atomic.Uint64)}
	thoughts := 0
	for p := range m.All(Reasoning) {
		thoughts++
		it.Signed = it.Signed || p.Signed
	}
	for range m.Media() {
		it.Media = true
	}
	it.reasoning = thoughts > 0 && thoughts == len(m.Parts)
	return it
}

// link gives each item its Ordinal and Chain.
func (r *Request) link() {
	var chain [32]byte
	ordinal := 0
	for i, it := range r.Items {
		if it.Ordinal != ordinal || it.before != chain {
			if it.Ordinal >= 0 { // it belongs to another history too
				it = new(*it)
				r.Items[i] = it
			}
			it.Ordinal, it.before, it.Chain = ordinal, chain, chain
			it.Chained = !it.reasoning && (it.Role != System || ordinal > 0)
			if it.Chained {
				var pair [64]byte
				copy(pair[copy(pair[:], chain[:]):], it.Sum[:])
				it.Chain = sha256.Sum256(pair[:])
			}
		}
		if chain = it.Chain; it.Chained {
			ordinal++
		}
		if it.hides != "" {
			r.Hidden = it.hides
		}
	}
}

// Sum returns the SHA-256 of what the message says. It ignores what clients
// vary between turns: cache markers, key order, white space between JSON
// tokens, a string against one text part, and reasoning.
func (m *Message) Sum() (sum [32]byte) {
	s := summers.Get().(*summer)
	defer summers.Put(s)
	s.hash.Reset()
	s.header(byte(m.Role), len(m.Name))
	_, _ = s.WriteString(m.Name)
	s.parts(m.Parts)
	_ = s.Flush()
	copy(sum[:], s.hash.Sum(s.AvailableBuffer()))
	return sum
}

// A summer feeds length-prefixed fields to a hash, which cannot fail.
type summer struct {
	*bufio.Writer
	hash stdhash.Hash
}

var summers = sync.Pool{New: func() any {
	h := sha256.New()
	return &summer{bufio.NewWriter(h), h}
}}

func (s *summer) header(tag byte, lengths ...int) {
	b := append(s.AvailableBuffer(), tag)
	for _, n := range lengths {
		b = binary.AppendUvarint(b, uint64(n))
	}
	_, _ = s.Write(b)
}

func (s *summer) parts(parts []Part) {
	const end = 0xff
	for i := range parts {
		p := &parts[i]
		if p.Kind == Reasoning || p.Kind == Text && p.Text == "" {
			continue
		}
		s.header(byte(p.Kind), len(p.ID), len(p.Name), len(p.Text), len(p.Source), p.Sealed)
		_, _ = s.WriteString(p.ID)
		_, _ = s.WriteString(p.Name)
		_, _ = s.WriteString(p.Text)
		_, _ = s.Write(p.Source)
		s.parts(p.Parts)
	}
	s.header(end)
}

// canonical returns valid JSON without white space and with its keys sorted.
func canonical(raw []byte) []byte {
	v := jsontext.Value(slices.Clone(raw))
	_ = v.Format(lenient, jsontext.ReorderRawObjects(true)) // on failure v is unchanged
	return v
}
