package fake

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"math/rand/v2"
	"strings"
)

// ChatHistory returns a chat without tools of at least size o200k tokens, which
// ends with a user message. A message has 10 to 400 tokens. The same seed gives
// the same history, and a larger size only extends it.
func ChatHistory(seed uint64, size int) *Conversation {
	g := newGenerator(seed, &Conversation{System: "You are a helpful assistant. Answer plainly, and say so when you are unsure."})
	g.add(User(g.request()))
	for g.tokens < size {
		g.add(Assistant(g.prose(2 + g.IntN(14))))
		g.add(User(g.request()))
	}
	return g.conv
}

// AgentHistory is like [ChatHistory] for a coding agent: a task, then rounds of
// one to three parallel calls with unique ids, and now and then a report and a
// new request. Most results have a few hundred tokens, and one in ten up to
// 2,000. It ends with a tool result or a user message.
func AgentHistory(seed uint64, size int) *Conversation {
	g := newGenerator(seed, &Conversation{
		System: "You are a coding agent. Read the code before you change it, and run the tests afterwards.",
		Tools: []Tool{
			{"read_file", "Read a file.", json.RawMessage(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"]}`)},
			{"bash", "Run a shell command.", json.RawMessage(`{"type":"object","properties":{"command":{"type":"string"}},"required":["command"]}`)},
		},
	})
	g.add(User(g.request()))
	for g.tokens < size {
		if g.IntN(12) == 0 {
			g.add(Assistant(g.prose(3)))
			g.add(User(g.request()))
		} else {
			g.round()
		}
	}
	return g.conv
}

// PNG returns a blank image of the given size in base64, for [Message.Images].
func PNG(width, height int) string {
	var buf bytes.Buffer
	if err := png.Encode(&buf, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		panic(fmt.Sprintf("fake: %v", err))
	}
	return base64.StdEncoding.EncodeToString(buf.Bytes())
}

var (
	nouns      = strings.Fields("invoice cache ledger parser session queue schema router backup token report shipment index worker account café")
	verbs      = strings.Fields("check update split rename retry validate merge export measure restore")
	adjectives = strings.Fields("stale nightly empty shared slow signed pending regional oldest duplicate")
)

type generator struct {
	*rand.Rand
	conv   *Conversation
	tokens int
}

func newGenerator(seed uint64, conv *Conversation) *generator {
	return &generator{Rand: rand.New(rand.NewPCG(seed, 0)), conv: conv} //nolint:gosec // Histories must be repeatable.
}

func (g *generator) add(m Message) {
	g.conv.Add(m)
	g.tokens += framingTokens + messageTokens(m)
}

func (g *generator) pick(from []string) string { return from[g.IntN(len(from))] }

func (g *generator) path() string {
	return fmt.Sprintf("internal/%s/%s_%d.go", g.pick(nouns), g.pick(verbs), g.IntN(40))
}

func (g *generator) request() string {
	return fmt.Sprintf("Please %s the %s %s for ticket T-%d. %s", g.pick(verbs), g.pick(adjectives), g.pick(nouns), 1000+g.IntN(9000), g.prose(1+g.IntN(3)))
}

func (g *generator) prose(sentences int) string {
	out := make([]string, sentences)
	for i := range out {
		verb, adjective, noun, other := g.pick(verbs), g.pick(adjectives), g.pick(nouns), g.pick(nouns)
		switch g.IntN(3) {
		case 0:
			out[i] = fmt.Sprintf("We should %s the %s %s before the %s changes again.", verb, adjective, noun, other)
		case 1:
			out[i] = fmt.Sprintf("The %s %s took %d ms, so it may be worth it to %s each %s first.", adjective, noun, g.IntN(5000), verb, other)
		default:
			out[i] = fmt.Sprintf("If the %s is still %s, %s the %s in %s.", noun, adjective, verb, other, g.path())
		}
	}
	return strings.Join(out, " ")
}

// round adds a model output with its calls, and their results.
func (g *generator) round() {
	output := Assistant(g.prose(g.IntN(3)))
	var results []Message
	for i := range max(1, g.IntN(8)-4) {
		call := ToolCall{ID: fmt.Sprintf("call_%d_%d", len(g.conv.Messages), i)}
		line := "func %s_%s(n int) bool { return n < %d }\n"
		if g.IntN(2) == 0 {
			call.Name, call.Arguments = "read_file", fmt.Sprintf(`{"path":%q}`, g.path())
		} else {
			call.Name, call.Arguments = "bash", fmt.Sprintf(`{"command":"go test -v ./internal/%s"}`, g.pick(nouns))
			line = "--- PASS: Test_%s_%s (%d ms)\n"
		}
		lines := 2 + g.IntN(25)
		if g.IntN(10) == 0 {
			lines = 60 + g.IntN(60)
		}
		var text strings.Builder
		for range lines {
			fmt.Fprintf(&text, line, g.pick(verbs), g.pick(nouns), g.IntN(1000))
		}
		output.Calls = append(output.Calls, call)
		results = append(results, Result(call.ID, text.String()))
	}
	g.add(output)
	for _, m := range results {
		g.add(m)
	}
}
