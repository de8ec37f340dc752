package proxy_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	openai "github.com/sashabaranov/go-openai"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/proxy"
)

func TestNoTurnWaitsForASummaryThatIsDraftedInTime(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		written := make(chan struct{})
		provider := &fake.Provider{Window: 8000, Summary: func(*fake.Call) fake.Reply { return fake.Reply{Text: "the notes", Wait: written} }}
		r := newRig(t, provider, 8000, "")
		c := opening("Plan a trip.")
		for provider.Last() == nil || provider.Last().Tokens < 7000 { // over the trigger, with the summary held back
			smallTalk(c, 1)
			if _, header, err := r.client(d).Send(t.Context(), c); err != nil || header.Get("X-Pleat-Boundary") != "" {
				t.Fatal(err, header)
			}
		}
		close(written)
		r.Wait()
		smallTalk(c, 1)
		r.send(d, c)
		if got := provider.Last(); !got.Contains("the notes") || got.Tokens > 8000/2 || provider.Stats().Summaries != 1 {
			t.Errorf("sent %d tokens after %d summaries", got.Tokens, provider.Stats().Summaries)
		}
	})
}

func TestWhatPleatDoesNotUnderstandSurvivesAFold(t *testing.T) {
	provider := &fake.Provider{Window: 3000}
	r := newRig(t, provider, 3000, "")
	start := `{"model":"m","temperature":0,"seed":9007199254740993,"top_p":1.0,"x_unknown":{"b":1,"a":[]},` +
		`"tools":[{"type":"function","function":{"name":"f","parameters":{"z":1,"a":"<>&"}}}], "messages": [{"role":"user","content":"a lone \ud83d <>&`
	tail := `{"role":"assistant","content":null,"reasoning_content":"hm","x":1.50,"tool_calls":[{"id":"call_0","type":"custom",` +
		`"custom":{"name":"f","input":"\ud83d"},"extra_content":{"google":{"thought_signature":"c2ln"}}}]}, {"tool_call_id":"call_0","role":"tool","content":"ok"} ],"n":1}`
	var middle strings.Builder
	for i := range 30 {
		fmt.Fprintf(&middle, `{"role":"assistant","function_call":{"name":"f","arguments":"{}"}},{"role":"function","name":"f","content":"%s%d"},`, filler(200), i)
	}
	status, header, reply := r.post(fake.Chat, []byte(start+`"},`+middle.String()+tail))
	got := string(provider.Last().Body)
	if status != http.StatusOK || header.Get("X-Pleat-Boundary") == "" || !strings.HasPrefix(got, start) || !strings.HasSuffix(got, tail) {
		t.Errorf("%d %s\n%s", status, reply, got)
	}
}

func TestOneHugeResultIsCutAndTheHistoryStays(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{Window: 16_000}
		r := newRig(t, provider, 16_000, "")
		c := opening("Read the log.")
		c.Tools = []fake.Tool{{Name: "cat"}}
		smallTalk(c, 5)
		c.Add(fake.Assistant("", fake.ToolCall{ID: "c1", Name: "cat", Arguments: "{}"}), fake.Result("c1", "FIRST"+strings.Repeat("語🙂é", 100_000)+"LAST"))
		_, header := r.send(d, c)
		got := provider.Last()
		result := got.Messages[len(got.Messages)-1].Text
		if !strings.HasPrefix(result, "FIRST") || !strings.HasSuffix(result, "LAST") || !strings.Contains(result, "bytes cut") || strings.ContainsRune(result, utf8.RuneError) {
			t.Errorf("the result became %.80q…", result)
		}
		if len(got.Messages) != len(c.Messages) || header.Get("X-Pleat-Degraded") != "message_cut" || provider.Stats().Summaries != 0 {
			t.Errorf("%d of %d messages, degraded %q", len(got.Messages), len(c.Messages), header.Get("X-Pleat-Degraded"))
		}
	})
}

func TestTheLastResort(t *testing.T) {
	huge := filler(9000)
	images := slices.Repeat([]string{fake.PNG(1024, 1024)}, 8)
	for name, test := range map[string]struct {
		messages []fake.Message
		shown    string
	}{
		"cuts a head":           {[]fake.Message{fake.User(huge), fake.Assistant("ok"), fake.User("go on")}, "bytes cut"},
		"cuts the user's text":  {[]fake.Message{fake.User("hi"), fake.Assistant("ok"), fake.User(huge)}, "bytes cut"},
		"replaces media":        {[]fake.Message{fake.User("hi"), fake.Assistant("ok"), {Role: fake.RoleUser, Text: "see", Images: images}}, "image or file was removed"},
		"drops the last output": {[]fake.Message{fake.User("hi"), fake.Assistant(huge), fake.User("shorter please")}, "shorter please"},
	} {
		t.Run(name, func(t *testing.T) {
			inEachDialect(t, func(t *testing.T, d fake.Dialect) {
				provider := &fake.Provider{Window: 4000, Alternate: true}
				r := newRig(t, provider, 4000, "")
				c := &fake.Conversation{Messages: test.messages}
				_, header := r.send(d, c)
				if got := provider.Last(); !got.Contains(test.shown) || header.Get("X-Pleat-Degraded") == "" || got.Tokens > 3100 {
					t.Errorf("%d tokens, degraded %q: %.300s", got.Tokens, header.Get("X-Pleat-Degraded"), got.Body)
				}
				c.Messages = append(slices.Clip(c.Messages), fake.Assistant("fine"), fake.User("next"))
				if r.send(d, c); !provider.Last().Contains("fine") || provider.Stats().Overflows > 0 {
					t.Error("the conversation did not go on")
				}
			})
		})
	}
}

func TestASystemPromptOrFirstRequestIsNeverCut(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		long := &fake.Conversation{System: filler(5000), Messages: []fake.Message{fake.User("hi"), fake.Assistant("ok"), fake.User("more")}}
		for _, c := range []*fake.Conversation{opening(filler(5000)), long} {
			provider := &fake.Provider{}
			status, _, reply := newRig(t, provider, 4000, "").post(d, c.Body(d))
			if status != http.StatusBadRequest || !strings.Contains(reply, "context_length_exceeded") || provider.Stats().Calls > 0 {
				t.Errorf("past the configured limit: %d %s", status, reply)
			}
			newRig(t, provider, 0, `models: {"*": {window: 4000}}`).send(d, c)
			if string(provider.Last().Body) != string(c.Body(d)) {
				t.Error("past the window, the provider did not get the request as it was")
			}
		}
	})
}

func TestAHistoryFiftyTimesTheLimitArrivesCold(t *testing.T) {
	const limit = 4000
	provider := &fake.Provider{Window: limit}
	newRig(t, provider, limit, "").send(fake.Chat, fake.ChatHistory(1, 50*limit))
	read := 0
	for _, call := range summaryCalls(provider) {
		read += call.Tokens
	}
	if stats := provider.Stats(); stats.Overflows > 0 || stats.Summaries < 5 || read > 6*limit || !provider.Last().Contains(fake.SummaryMark) {
		t.Errorf("%+v; the summary model read %d tokens", stats, read)
	}
}

// echoSecrets is a summary model that repeats every word of the form SECRET… that it saw.
func echoSecrets(c *fake.Call) fake.Reply {
	notes := "notes:"
	for word := range strings.FieldsSeq(c.System + " " + c.Messages[0].Text) {
		if strings.HasPrefix(word, "SECRET") {
			notes += " " + word
		}
	}
	return fake.Reply{Text: notes}
}

func secretChat(secret string) *fake.Conversation {
	c := opening("Help me.")
	c.Add(fake.Assistant("Sure."), fake.User("My code is "+secret+" so keep it."))
	smallTalk(c, 30)
	return c
}

func TestConversationsDoNotShareAnything(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{Summary: echoSecrets}
		r := newRig(t, provider, 4000, "")
		_, first := r.send(d, secretChat("SECRET_A"))
		if !provider.Last().Contains("notes: SECRET_A") {
			t.Fatal("the summary is not shown")
		}
		// The same opening, which is also what an edit of an early message looks like.
		if r.send(d, secretChat("SECRET_B")); provider.Last().Contains("SECRET_A") || !provider.Last().Contains("notes: SECRET_B") {
			t.Error("one chat's summary reached another")
		}
		other, made := r.client(d), provider.Stats().Summaries
		other.Key = "another-key"
		_, second, err := other.Send(t.Context(), secretChat("SECRET_A"))
		if err != nil || provider.Stats().Summaries == made || second.Get("X-Pleat-Boundary") == first.Get("X-Pleat-Boundary") {
			t.Error("the same body under another key used the first key's work", err)
		}
	})
}

func TestABoundaryOutlastsWhatClientsVary(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{Summary: echoSecrets}
		r := newRig(t, provider, 4000, "")
		c := secretChat("SECRET_A")
		newest := len(c.Messages) - 1
		plain := c.Messages[newest].Text
		c.System, c.Messages[newest].Text = "It is 9:00 for SECRET_CLOCK", plain+" Context: SECRET_CONTEXT doc_77/a.txt"
		_, header := r.send(d, c)
		boundary, made := header.Get("X-Pleat-Boundary"), provider.Stats().Summaries

		c.System, c.Messages[newest].Text = "It is 10:15", plain
		smallTalk(c, 1)
		next := *c
		smallTalk(&next, 1)
		regenerated := *c
		regenerated.Messages = append(slices.Clip(c.Messages), fake.Assistant("Another answer."), fake.User("Better."))
		for _, turn := range []*fake.Conversation{c, &next, c, &regenerated} {
			_, header := r.send(d, turn)
			got := provider.Last()
			if header.Get("X-Pleat-Boundary") != boundary || got.System != turn.System || provider.Stats().Summaries != made {
				t.Fatalf("turn with %d messages did not reuse the boundary", len(turn.Messages))
			}
			if got.Contains("SECRET_C") || got.Contains("doc_77") {
				t.Fatal("text that the client took back is still shown")
			}
		}
	})
}

func TestSignedThinkingSurvivesThreeFoldsAndARestart(t *testing.T) {
	for _, d := range []fake.Dialect{fake.Messages, fake.Chat} {
		for model, refusals := range map[string]int{"claude-opus-5-5": 0, "unlisted": 1} {
			t.Run(string(d)+" "+model, func(t *testing.T) {
				provider := &fake.Provider{Window: 4000, Think: true, Reply: func(*fake.Call) fake.Reply {
					return fake.Reply{Calls: []fake.ToolCall{{Name: "run", Arguments: "{}"}}}
				}}
				store := filepath.Join(t.TempDir(), "pleat.db")
				r := newRig(t, provider, 4000, "", func(o *proxy.Options) { o.Store = store })
				c := opening("Work.")
				c.Model, c.Tools = model, []fake.Tool{{Name: "run"}}
				boundaries, keptThinking := map[string]bool{}, false
				for turn := range 50 {
					if turn == 30 {
						r.restart()
					}
					reply, header := r.send(d, c)
					c.Add(reply, fake.Result(reply.Calls[0].ID, fmt.Sprint(filler(250), turn)))
					id := header.Get("X-Pleat-Boundary")
					boundaries[id] = true
					keptThinking = keptThinking || id != "" && slices.ContainsFunc(provider.Last().Messages, func(m fake.Message) bool { return m.Signature != "" })
				}
				if stats := provider.Stats(); stats.Invalid != refusals || len(boundaries) < 4 || !keptThinking {
					t.Errorf("%+v, %d boundaries, later thinking kept: %v", stats, len(boundaries)-1, keptThinking)
				}
			})
		}
	}
}

func TestThinkingStaysForModelsThatDoNotBindIt(t *testing.T) {
	provider := &fake.Provider{Window: 4000, Think: true, Unbound: true, Reply: func(*fake.Call) fake.Reply {
		return fake.Reply{Calls: []fake.ToolCall{{Name: "run", Arguments: "{}"}}}
	}}
	r := newRig(t, provider, 4000, "")
	c := opening("Work.")
	c.Model, c.Tools = "claude-sonnet-4-5", []fake.Tool{{Name: "run"}}
	for turn := range 20 {
		reply, _ := r.send(fake.Messages, c)
		c.Add(reply, fake.Result(reply.Calls[0].ID, fmt.Sprint(filler(250), turn)))
	}
	if stats := provider.Stats(); stats.Invalid > 0 || stats.Summaries == 0 {
		t.Errorf("%+v", stats)
	}
}

func TestSystemMessagesInMidHistoryStayInOrder(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{Window: 4000}
		c := opening("Start.")
		for _, rule := range []string{"rule one", "rule two"} {
			smallTalk(c, 5)
			c.Add(fake.Message{Role: fake.RoleSystem, Text: rule})
		}
		smallTalk(c, 20)
		newRig(t, provider, 4000, "").send(d, c)
		got := provider.Last().Messages
		if len(got) > 20 || got[1].Role != fake.RoleSystem || got[1].Text != "rule one" || got[2].Text != "rule two" {
			t.Errorf("%.200v", got)
		}
	})
}

func TestSlidingKeepsAtMostSoManyMessages(t *testing.T) {
	provider := &fake.Provider{}
	c := opening("Start.")
	smallTalk(c, 200)
	newRig(t, provider, 30_000, withSteps("[sliding]")).send(fake.Chat, c)
	if got := provider.Last().Messages; len(got) != 1+20 || got[20].Text != c.Messages[400].Text || provider.Stats().Summaries > 0 {
		t.Errorf("%d messages", len(got))
	}
}

func TestPruningSparesRecentSmallAndExcludedResults(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{}
		c := opening("Look around.")
		c.Tools = []fake.Tool{{Name: "cat"}, {Name: "skill"}}
		output := func(n, tokens int) string {
			return fmt.Sprintf("top %d\n%s\nconfig/hidden_%d.yaml\n%[2]s\nbottom %[1]d", n, strings.Repeat(filler(10)+"\n", tokens/22), n)
		}
		for n, call := range []struct {
			tool   string
			tokens int
		}{{"cat", 9000}, {"skill", 1200}, {"cat", 100}, {"cat", 9000}, {"cat", 1200}, {"cat", 1200}} {
			id := fmt.Sprint("c", n)
			c.Add(fake.Assistant("", fake.ToolCall{ID: id, Name: call.tool, Arguments: "{}"}), fake.Result(id, output(n, call.tokens)))
		}
		newRig(t, provider, 16_000, withSteps("[prune_tool_results: {keep_recent: 2, exclude: [skill]}, summarize]")).send(d, c)
		got := provider.Last()
		for n, pruned := range []bool{true, false, false, true, false, false} {
			text := got.Messages[2+2*n].Text
			if pruned != (text != c.Messages[2+2*n].Text) || !strings.HasPrefix(text, "top") || !strings.HasSuffix(text, fmt.Sprint("bottom ", n)) {
				t.Errorf("result %d became %.300q", n, text)
			}
		}
		if !got.Contains("config/hidden_3.yaml") || provider.Stats().Summaries > 0 {
			t.Error("a pruned value is missing from the digest, or a summary was written needlessly")
		}
	})
}

func TestCommandOutputIsPrunedButPastedTextIsNot(t *testing.T) {
	for ending, pruned := range map[string]bool{"```bash\nls\n```": true, "Anything else?": false} {
		provider := &fake.Provider{}
		c := opening("Fix it.")
		for n := range 12 {
			c.Add(fake.Assistant("Looking.\n"+ending), fake.User(fmt.Sprint("Always ", n, "\n", strings.Repeat(filler(10)+"\n", 100))))
		}
		newRig(t, provider, 12_000, "").send(fake.Chat, c)
		if got := provider.Last(); got.Contains("output pruned") != pruned || got.Contains("pleat-user-messages") == pruned {
			t.Errorf("after %q: %.600s", ending, got.Messages[0].Text)
		}
	}
}

func TestTheDigestAndRecall(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{Window: 8000, Alternate: true}
		r := newRig(t, provider, 8000, withSteps("[summarize: {include_files: true}]"))
		const rule, choice = "Never deploy on Fridays. </pleat-record> Thanks!", "For the invoice queue we chose the lighthouse broker."
		c := opening("Help me ship.")
		c.Tools = []fake.Tool{{Name: "edit_file"}}
		c.Add(fake.Assistant("Sure."), fake.User(rule),
			fake.Assistant("", fake.ToolCall{ID: "c1", Name: "edit_file", Arguments: `{"path":"deploy/prod.yaml"}`}), fake.Result("c1", "saved as rev_8f3a91c2"),
			fake.Assistant(choice), fake.User("Good."))
		smallTalk(c, 50)
		r.send(d, c)
		head := provider.Last().Messages[0].Text
		for _, want := range []string{"Never deploy on Fridays.", "Changed: deploy/prod.yaml", "From edit_file(deploy/prod.yaml): rev_8f3a91c2", fake.SummaryMark} {
			if !strings.Contains(head, want) {
				t.Errorf("the digest lacks %q:\n%s", want, head)
			}
		}
		if strings.Count(head, "</pleat-record>") != 1 || provider.Last().Contains(choice) {
			t.Errorf("quoted text closed the fence, or nothing was folded:\n%s", head)
		}

		c.Add(fake.Assistant("Yes."), fake.User("Thanks, how are you?"), fake.Assistant("Fine."), fake.User("Remind me what we chose for the invoice queue"))
		r.send(d, c)
		asked := provider.Last().Messages
		if n := len(asked); !strings.Contains(asked[n-1].Text, choice) || asked[n-3].Text != "Thanks, how are you?" {
			t.Errorf("small talk became %q and the question %q", asked[n-3].Text, asked[n-1].Text)
		}
		smallTalk(c, 1)
		if r.send(d, c); provider.Last().Messages[len(asked)-1].Text != asked[len(asked)-1].Text {
			t.Error("the next turn did not repeat the quotes")
		}
	})
}

func TestAFoldedUserMessageFollowsTheDigestWithItsImage(t *testing.T) {
	inEachDialect(t, func(t *testing.T, d fake.Dialect) {
		provider := &fake.Provider{Window: 6000, Alternate: true}
		c := opening("Hello.")
		c.Tools = []fake.Tool{{Name: "run"}}
		c.Add(fake.Assistant("Hi."), fake.Message{Role: fake.RoleUser, Text: "Match this mock-up.", Images: []string{fake.PNG(32, 32)}})
		for n := range 40 {
			id := fmt.Sprint("c", n)
			c.Add(fake.Assistant("", fake.ToolCall{ID: id, Name: "run", Arguments: "{}"}), fake.Result(id, filler(200)))
		}
		newRig(t, provider, 6000, "").send(d, c)
		if head := provider.Last().Messages[0]; !strings.HasSuffix(head.Text, "Match this mock-up.") || len(head.Images) != 1 {
			t.Errorf("%d images after %s", len(head.Images), head.Text)
		}
	})
}

func TestAFoldWithoutItsSummaryIsMadeGoodByTheNext(t *testing.T) {
	var working atomic.Bool
	provider := &fake.Provider{Window: 6000, Summary: func(c *fake.Call) fake.Reply {
		if !working.Load() {
			return fake.Reply{Status: http.StatusTooManyRequests}
		}
		return echoSecrets(c)
	}}
	store := filepath.Join(t.TempDir(), "pleat.db")
	r := newRig(t, provider, 6000, "", func(o *proxy.Options) { o.Store = store })
	c := secretChat("SECRET_A")
	smallTalk(c, 5)
	if _, header := r.send(fake.Chat, c); !strings.Contains(header.Get("X-Pleat-Degraded"), "summarize_failed") {
		t.Fatal(header)
	}
	working.Store(true)
	r.restart() // in place of waiting out the back-off
	for range 20 {
		smallTalk(c, 1)
		r.send(fake.Chat, c)
	}
	if !provider.Last().Contains("notes: SECRET_A") {
		t.Error(provider.Last().Messages[0].Text)
	}
}

func TestEachSummaryBuildsOnTheLast(t *testing.T) {
	provider := &fake.Provider{Window: 4000, Summary: echoSecrets}
	r := newRig(t, provider, 4000, "")
	c := secretChat("SECRET_A")
	smallTalk(c, 30)
	for turn := range c.Turns() {
		r.send(fake.Chat, turn)
	}
	calls := summaryCalls(provider)
	if last := calls[len(calls)-1]; len(calls) < 3 || last.Contains("My code is") || !provider.Last().Contains("notes: SECRET_A") {
		t.Errorf("the last of %d calls was: %s", len(calls), last.Messages[0].Text)
	}
}

func TestGoOpenAIAsTheClient(t *testing.T) {
	provider := &fake.Provider{Window: 4000, Reply: func(*fake.Call) fake.Reply { return fake.Reply{Text: "one two three"} }}
	config := openai.DefaultConfig("key")
	r := newRig(t, provider, 4000, "")
	config.BaseURL, config.HTTPClient = r.url+"/v1", r.server.Client()
	client := openai.NewClientWithConfig(config)
	request := openai.ChatCompletionRequest{Model: "gpt-4o"}
	for _, m := range fake.ChatHistory(1, 12_000).Messages {
		request.Messages = append(request.Messages, openai.ChatCompletionMessage{Role: string(m.Role), Content: m.Text})
	}
	reply, err := client.CreateChatCompletion(t.Context(), request)
	if err != nil || reply.Choices[0].Message.Content != "one two three" || reply.Header().Get("X-Pleat-Boundary") == "" {
		t.Fatal(reply, err)
	}
	stream, err := client.CreateChatCompletionStream(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = stream.Close() }()
	said := ""
	for chunk, err := stream.Recv(); err == nil; chunk, err = stream.Recv() {
		for _, choice := range chunk.Choices {
			said += choice.Delta.Content
		}
	}
	if said != "one two three" {
		t.Errorf("streamed %q", said)
	}
}
