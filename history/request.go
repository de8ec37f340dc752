package history

import (
	"runtime"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"
)

// A Request is a parsed request body. It aliases the body, and its methods are
// for one goroutine at a time; see [Request.Clone].
type Request struct {
	Dialect Dialect
	Body    []byte
	Model   string
	// MaxOutput is the output cap that the client asked for, or 0.
	MaxOutput int
	// CompletionTokens reports that the client named it max_completion_tokens.
	CompletionTokens bool
	// The JSON of the top-level fields that add to the prompt; nil if absent.
	System, Tools, ToolChoice, Format, Thinking []byte
	// Hidden names the field through which the provider holds the history, if one does.
	Hidden string
	// Items describes each message without decoding it.
	Items []*Item
	// NewBytes is the size of the messages that no [Memo] knew.
	NewBytes int

	starts  []int32 // where each message begins in Body
	decoded []*Message
	memo    *Memo
}

// An Item is what is known of a message without its text. Items are shared
// between requests and never change.
type Item struct {
	// Hash stands for the message's exact bytes, within this process.
	Hash xxh3.Uint128
	Size int
	Role Role
	// Signed reports that the message holds signed reasoning.
	Signed bool
	// Media reports that it holds an image or a file, whose tokens may outnumber its bytes.
	Media bool
	// Chained reports that the message is part of the conversation's identity.
	// The leading system prompt and bare reasoning are not, as clients vary them.
	Chained bool
	// Ordinal is the number of chained messages before this one. Unlike an
	// index, it is the same in every request of a conversation.
	Ordinal int
	// Sum is the SHA-256 of the message's content; Chain, of the content of
	// every chained message up to and including it.
	Sum, Chain [32]byte

	before    [32]byte // the Chain that this one continues
	reasoning bool     // the message is nothing else
	hides     string
	// tokens holds a counter's number and its count; see Request.Tokens.
	tokens *atomic.Uint64
}

// Raw returns the JSON of message i.
func (r *Request) Raw(i int) []byte { return r.Body[r.starts[i]:r.end(i)] }

func (r *Request) end(i int) int { return int(r.starts[i]) + r.Items[i].Size }

// Message returns message i, decoding it on first use.
func (r *Request) Message(i int) *Message {
	if r.decoded[i] == nil {
		m, err := r.Dialect.Decode(r.Raw(i))
		if err != nil {
			panic("history: the body changed after it was parsed")
		}
		r.decoded[i] = m
	}
	return r.decoded[i]
}

// Decode reads one message.
func (d Dialect) Decode(raw []byte) (*Message, error) {
	s := getScanner()
	defer s.release()
	v, err := s.scan(raw, messageDepth)
	if err != nil {
		return nil, unreadable(err)
	}
	return d.decode(v), nil
}

func (d Dialect) decode(v value) *Message {
	m := &Message{Raw: v.data, dialect: d}
	grammars[d].decode(m, v)
	return m
}

// Index returns the index of the first message after the leading system prompt
// whose Ordinal is at least ordinal, or len(r.Items).
func (r *Request) Index(ordinal int) int {
	return sort.Search(len(r.Items), func(i int) bool {
		it := r.Items[i]
		return it.Ordinal >= ordinal && (it.Chained || it.Role != System)
	})
}

// Clone returns a copy that another goroutine may use. It shares the body.
func (r *Request) Clone() *Request {
	c := *r
	c.decoded = slices.Clone(r.decoded)
	return &c
}

// An Entry is one message of a rewritten history: message Index of the
// request, or Raw if that is set.
type Entry struct {
	Index int
	Raw   []byte
}

// Render returns the body with its history replaced, as pieces to be written in
// order. Unchanged runs of messages alias the body. The request must have messages.
func (r *Request) Render(entries []Entry) [][]byte {
	pieces := [][]byte{r.Body[:r.starts[0]]}
	for i := 0; i < len(entries); i++ {
		if i > 0 {
			pieces = append(pieces, []byte{','})
		}
		if entries[i].Raw != nil {
			pieces = append(pieces, entries[i].Raw)
			continue
		}
		start := r.starts[entries[i].Index]
		for i+1 < len(entries) && entries[i+1].Raw == nil && entries[i+1].Index == entries[i].Index+1 {
			i++
		}
		pieces = append(pieces, r.Body[start:r.end(entries[i].Index)])
	}
	return append(pieces, r.Body[r.end(len(r.Items)-1):])
}

// parallelBytes is the least work that is worth another goroutine.
const parallelBytes = 48 << 10

// each calls work(0) to work(n-1), on several cores if size bytes justify it.
func each(n, size int, work func(int)) {
	var next atomic.Int64
	run := func() {
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			work(i)
		}
	}
	var helpers sync.WaitGroup
	var failed atomic.Pointer[any]
	if size >= 2*parallelBytes {
		for range min(runtime.GOMAXPROCS(0), size/parallelBytes, n) - 1 {
			helpers.Go(func() {
				defer func() { // a panic here would end the process, not the request
					if fault := recover(); fault != nil {
						failed.Store(&fault)
					}
				}()
				run()
			})
		}
	}
	defer func() {
		if helpers.Wait(); failed.Load() != nil {
			panic(*failed.Load())
		}
	}()
	run()
}
