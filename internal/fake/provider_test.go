package fake_test

import (
	"fmt"
	"net/http/httptest"
	"reflect"
	"testing"

	"go.uber.org/goleak"

	"github.com/pleat/pleat/internal/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func serve(t *testing.T, p *fake.Provider, d fake.Dialect) fake.Client {
	t.Helper()
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	return fake.Client{URL: server.URL, Dialect: d, HTTP: server.Client()}
}

func eachDialect(t *testing.T, test func(*testing.T, fake.Dialect)) {
	t.Helper()
	for _, d := range fake.Dialects {
		t.Run(string(d), func(t *testing.T) { test(t, d) })
	}
}

func send(t *testing.T, client fake.Client, conv *fake.Conversation) fake.Message {
	t.Helper()
	m, _, err := client.Send(t.Context(), conv)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestConversationsAndRepliesSurviveTheWire(t *testing.T) {
	eachDialect(t, func(t *testing.T, d fake.Dialect) {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprint("stream=", stream), func(t *testing.T) {
				script := fake.Reply{Text: "Two calls follow. ", Thinking: "Hmm, well.", Calls: []fake.ToolCall{
					{ID: "a", Name: "bash", Arguments: `{"command":"ls -l"}`},
					{ID: "b", Name: "bash", Arguments: `{}`, Custom: d != fake.Messages},
				}}
				p := &fake.Provider{Reply: func(*fake.Call) fake.Reply { return script }}
				client := serve(t, p, d)
				conv := fake.AgentHistory(1, 2000)
				conv.Model, conv.MaxTokens, conv.Stream = "m", 99, stream
				conv.Messages[0].Images = []string{fake.PNG(8, 8)}

				got := send(t, client, conv)
				want := fake.Assistant(script.Text, script.Calls...)
				want.Thinking, want.Signature = script.Thinking, got.Signature
				if !reflect.DeepEqual(got, want) || got.Signature == "" {
					t.Fatalf("reply = %+v, want %+v with a signature", got, want)
				}

				conv.Add(got, fake.Result("b", "second"), fake.Result("a", "first"), fake.User("Go on."))
				send(t, client, conv)
				if decoded := p.Last().Conversation; !reflect.DeepEqual(decoded, *conv) {
					t.Errorf("decoded %+v\nwant %+v", decoded, *conv)
				}
			})
		}
	})
}

func TestGeneratedHistoriesAreValidAtEveryTurn(t *testing.T) {
	eachDialect(t, func(t *testing.T, d fake.Dialect) {
		for seed := range uint64(3) {
			for _, generate := range []func(uint64, int) *fake.Conversation{fake.ChatHistory, fake.AgentHistory} {
				p := &fake.Provider{Alternate: true}
				client := serve(t, p, d)
				conv := generate(seed, 4000)
				for turn := range conv.Turns() {
					send(t, client, turn)
				}
				if last := p.Last(); last.Tokens < 4000 || last.Tokens > 8000 || len(last.Messages) != len(conv.Messages) {
					t.Errorf("seed %d: the last turn has %d tokens and %d of %d messages", seed, last.Tokens, len(last.Messages), len(conv.Messages))
				}
				if !reflect.DeepEqual(generate(seed, 6000).Messages[:len(conv.Messages)], conv.Messages) {
					t.Errorf("seed %d: a larger history does not extend the smaller", seed)
				}
			}
		}
	})
}
