package fake_test

import (
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/pleat/pleat/internal/fake"
)

func post(t *testing.T, client fake.Client, path, body string) (int, string) {
	t.Helper()
	resp, err := client.Post(t.Context(), path, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	reply, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return resp.StatusCode, string(reply)
}

// wantVerdict posts body and expects a 400 that mentions refusal, or 200 if that is empty.
func wantVerdict(t *testing.T, p *fake.Provider, d fake.Dialect, body, refusal string) {
	t.Helper()
	status, reply := post(t, serve(t, p, d), d.Path(), body)
	switch {
	case refusal == "" && status != http.StatusOK:
		t.Errorf("refused with %d: %s", status, reply)
	case refusal != "" && (status != http.StatusBadRequest || !strings.Contains(reply, refusal)):
		t.Errorf("got %d %s, want a 400 that mentions %q", status, reply, refusal)
	}
}

func calls(ids ...string) fake.Message {
	m := fake.Assistant("")
	for _, id := range ids {
		m.Calls = append(m.Calls, fake.ToolCall{ID: id, Name: "f", Arguments: "{}"})
	}
	return m
}

func TestRulesOfEveryDialect(t *testing.T) {
	type history = []fake.Message
	user, said, system := fake.User("Hi."), fake.Assistant("Hello."), fake.Message{Role: fake.RoleSystem, Text: "Note."}
	a, b := fake.Result("a", "1"), fake.Result("b", "2")
	for _, tc := range []struct {
		name      string
		alternate bool
		history   history
		refusal   string
	}{
		{"results in any order", true, history{user, calls("a", "b"), b, a}, ""},
		{"empty result", true, history{user, calls("a"), fake.Result("a", "")}, ""},
		{"no messages", false, nil, "at least one message"},
		{"result without a call", false, history{user, said, a}, "answers no call"},
		{"result first", false, history{a, user}, "result"},
		{"call without a result", false, history{user, calls("a"), user}, "has no result"},
		{"call last", false, history{user, calls("a")}, "has no result"},
		{"one of two results", false, history{user, calls("a", "b"), a}, "has no result"},
		{"result twice", false, history{user, calls("a"), a, a}, "answers no call"},
		{"result of an earlier round", false, history{user, calls("a"), a, calls("b"), a}, "answers no call"},
		{"user between call and result", false, history{user, calls("a"), user, a}, "result"},
		{"user between results", false, history{user, calls("a", "b"), a, user, b}, "result"},
		{"empty user message", false, history{fake.User("")}, "non-empty"},
		{"empty model output", false, history{user, fake.Assistant(""), user}, "non-empty"},
		{"loose order by default", false, history{said, user, user, system, said}, ""},
		{"model output first", true, history{said, user}, "must alternate"},
		{"two user messages", true, history{user, user}, "must alternate"},
		{"user straight after a result", true, history{user, calls("a"), a, user}, "must alternate"},
		{"system in mid-history", true, history{user, said, system, user}, "must alternate"},
		{"model output last", true, history{user, said}, "must end with"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			eachDialect(t, func(t *testing.T, d fake.Dialect) {
				conv := fake.Conversation{Messages: tc.history}
				wantVerdict(t, &fake.Provider{Alternate: tc.alternate}, d, string(conv.Body(d)), tc.refusal)
			})
		})
	}
}

func TestRulesOfOneDialect(t *testing.T) {
	const (
		user = `{"role":"user","content":"Hi."},`
		next = `{"role":"user","content":"Next."}`

		chatCall   = `{"role":"assistant","tool_calls":[{"id":"call_0","type":"function","function":{"name":"f","arguments":"{}"}}]},`
		chatResult = `{"role":"tool","tool_call_id":"call_0","content":"1"}`
		legacyCall = `{"role":"assistant","function_call":{"name":"f","arguments":"{}"}},`

		use          = `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{}}]},`
		result       = `{"type":"tool_result","tool_use_id":"a"}`
		marked       = `{"type":"text","text":"x","cache_control":{"type":"ephemeral"}}`
		fourMarks    = marked + "," + marked + "," + marked + "," + marked
		serverUse    = `{"type":"server_tool_use","id":"s","name":"web_search","input":{}}`
		serverResult = `{"type":"web_search_tool_result","tool_use_id":"s","content":[]}`

		reasoning = `{"type":"reasoning","id":"rs_1","summary":[]},`
		follower  = `{"type":"message","id":"msg_0_rs_1","role":"assistant","content":"Hello."},`
	)
	turn := func(role, blocks string) string { return `{"role":"` + role + `","content":[` + blocks + `]}` }
	for _, tc := range []struct {
		dialect              fake.Dialect
		name, items, refusal string
	}{
		{fake.Chat, "repeated ids", user + chatCall + chatResult + "," + chatCall + chatResult, ""},
		{fake.Chat, "legacy call", user + legacyCall + `{"role":"function","name":"f","content":"1"}`, ""},
		{fake.Chat, "legacy call unanswered", user + legacyCall + next, "has no result"},
		{fake.Chat, "legacy result of another", user + legacyCall + `{"role":"function","name":"g","content":"1"}`, "answers no call"},
		{fake.Chat, "custom call unanswered", user + `{"role":"assistant","tool_calls":[{"id":"c","type":"custom","custom":{"name":"f","input":"x"}}]}`, "has no result"},
		{fake.Chat, "cut arguments", user + strings.Replace(chatCall, "{}", "{", 1) + chatResult, "not valid JSON"},
		{fake.Chat, "null result", user + chatCall + `{"role":"tool","tool_call_id":"call_0","content":null}`, "must not be null"},
		{fake.Chat, "empty tool_calls", user + `{"role":"assistant","content":"x","tool_calls":[]}`, "empty array"},
		{fake.Chat, "empty part", turn("user", `{"type":"text","text":"x"},{"type":"text","text":""}`), "non-empty"},
		{fake.Chat, "foreign part", turn("user", `{"type":"input_text","text":"x"}`), "invalid part type"},
		{fake.Chat, "unknown role", `{"role":"model","content":"x"}`, "invalid role"},
		{fake.Chat, "broken JSON", `{`, "not a valid request"},

		{fake.Messages, "text after results", user + use + turn("user", result+","+marked), ""},
		{fake.Messages, "text before results", user + use + turn("user", marked+","+result), "must come first"},
		{fake.Messages, "repeated ids", user + use + turn("user", result) + "," + use + turn("user", result), "must be unique"},
		{fake.Messages, "input not an object", user + strings.Replace(use, "{}", `"x"`, 1) + turn("user", result), "should be an object"},
		{fake.Messages, "call from the user", strings.Replace(use, "assistant", "user", 1) + next, "can only be in"},
		{fake.Messages, "blank text", turn("user", marked+`,{"type":"text","text":" "}`), "non-whitespace"},
		{fake.Messages, "tool role", `{"role":"tool","content":"x"}`, "unexpected role"},
		{fake.Messages, "four marks", turn("user", fourMarks), ""},
		{fake.Messages, "a fifth inside a result", turn("user", fourMarks) + "," + use + turn("user", `{"type":"tool_result","tool_use_id":"a","content":[`+marked+`]}`), "found 5"},
		{fake.Messages, "server tool", user + turn("assistant", serverUse+","+serverResult) + "," + next, ""},
		{fake.Messages, "server tool without result", user + turn("assistant", serverUse) + "," + next, "without a corresponding"},
		{fake.Messages, "server result alone", user + turn("assistant", serverResult) + "," + next, "unexpected `tool_use_id`"},

		{fake.Responses, "reasoning and follower", user + reasoning + follower + next, ""},
		{fake.Responses, "reasoning alone", user + reasoning + next, "required following item"},
		{fake.Responses, "follower alone", user + follower + next, "required 'reasoning' item"},
		{fake.Responses, "summary dropped", user + `{"type":"reasoning","id":"rs_1"},` + follower + next, "summary"},
		{fake.Responses, "other call kinds", user + `{"type":"web_search_call","id":"w"},{"type":"shell_call","call_id":"s"},{"type":"shell_call_output","call_id":"s","output":[]}`, ""},
		{fake.Responses, "shell call unanswered", user + `{"type":"shell_call","call_id":"s"},` + next, "has no result"},
		{fake.Responses, "approval alone", user + `{"type":"mcp_approval_response","approval_request_id":"m"}`, "answers no call"},
		{fake.Responses, "output missing", user + `{"type":"function_call","call_id":"a","arguments":"{}"},{"type":"function_call_output","call_id":"a"}`, "output must be"},
		{fake.Responses, "foreign part", turn("user", `{"type":"text","text":"x"}`), "invalid part type"},
		{fake.Responses, "history on the server", user + `{"type":"item_reference","id":"fc_1"},{"type":"function_call_output","call_id":"a","output":"1"}`, ""},
	} {
		t.Run(string(tc.dialect)+"/"+tc.name, func(t *testing.T) {
			field := "messages"
			if tc.dialect == fake.Responses {
				field = "input"
			}
			wantVerdict(t, &fake.Provider{}, tc.dialect, `{"model":"m","max_tokens":9,"`+field+`":[`+tc.items+`]}`, tc.refusal)
		})
	}
}

func TestRequiredFieldsAndHeaders(t *testing.T) {
	const hello = `"messages":[{"role":"user","content":"Hi."}]}`
	wantVerdict(t, &fake.Provider{}, fake.Chat, `{`+hello, "model: field required")
	wantVerdict(t, &fake.Provider{}, fake.Messages, `{"model":"m",`+hello, "max_tokens")

	_, reply := post(t, serve(t, &fake.Provider{}, fake.Chat), "/v1/messages", `{"model":"m","max_tokens":9,`+hello)
	if !strings.Contains(reply, "anthropic-version") {
		t.Errorf("without the version header: %s", reply)
	}
	eachDialect(t, func(t *testing.T, d fake.Dialect) {
		client := serve(t, &fake.Provider{}, d)
		client.Header = http.Header{"Authorization": nil, "X-Api-Key": nil}
		_, _, err := client.Send(t.Context(), fake.ChatHistory(1, 0))
		if e, ok := errors.AsType[*fake.StatusError](err); !ok || e.Status != http.StatusUnauthorized {
			t.Errorf("without a key: %v, want 401", err)
		}
	})
}

func TestWindowCountsScaledTokens(t *testing.T) {
	eachDialect(t, func(t *testing.T, d fake.Dialect) {
		conv, plain := fake.ChatHistory(1, 500), &fake.Provider{}
		send(t, serve(t, plain, d), conv)
		window := 2 * plain.Last().Tokens
		wantVerdict(t, &fake.Provider{Scale: 2, Window: window}, d, string(conv.Body(d)), "")

		for _, noNumbers := range []bool{false, true} {
			p := &fake.Provider{Scale: 2, Window: window - 1, NoNumbers: noNumbers}
			wantVerdict(t, p, d, string(conv.Body(d)), "invalid_request_error")
			call := p.Last()
			if call.Refusal != fake.Overflow || strings.ContainsAny(call.Reason, "0123456789") == noNumbers {
				t.Errorf("NoNumbers %v: %s: %s", noNumbers, call.Refusal, call.Reason)
			}
			if got, want := p.Stats(), (fake.Stats{Calls: 1, Overflows: 1}); got != want {
				t.Errorf("stats = %+v, want %+v", got, want)
			}
		}
	})
}

func TestThinkingIsBoundToItsPrefix(t *testing.T) {
	unthink := func(indexes ...int) func(*fake.Conversation) {
		return func(c *fake.Conversation) {
			for _, i := range indexes {
				c.Messages[i].Thinking, c.Messages[i].Signature = "", ""
			}
		}
	}
	for _, tc := range []struct {
		name  string
		edit  func(*fake.Conversation)
		valid bool
	}{
		{"unchanged", unthink(), true},
		{"oldest removed", unthink(1, 3), true},
		{"middle removed", unthink(3), false},
		{"thinking edited", func(c *fake.Conversation) { c.Messages[5].Thinking += "!" }, false},
		{"message edited", func(c *fake.Conversation) { c.Messages[2].Text += "!" }, false},
		{"messages dropped", func(c *fake.Conversation) { c.Messages = slices.Delete(c.Messages, 1, 3) }, false},
		{"system changed", func(c *fake.Conversation) { c.System = "Other." }, false},
		{"tools changed", func(c *fake.Conversation) { c.Tools = []fake.Tool{{Name: "f"}} }, false},
		{"edited with all thinking removed", func(c *fake.Conversation) { c.System = "Other."; unthink(1, 3, 5)(c) }, true},
	} {
		for _, d := range []fake.Dialect{fake.Chat, fake.Messages} {
			t.Run(string(d)+"/"+tc.name, func(t *testing.T) {
				p := &fake.Provider{Think: true}
				client, conv := serve(t, p, d), fake.ChatHistory(1, 0)
				for range 3 {
					conv.Add(send(t, client, conv), fake.User("More."))
				}
				tc.edit(conv)
				wantVerdict(t, &fake.Provider{Unbound: true}, d, string(conv.Body(d)), "")
				if tc.valid {
					conv.Add(send(t, client, conv), fake.User("More."))
					send(t, client, conv) // What was written after the edit stays valid.
				} else if _, _, err := client.Send(t.Context(), conv); p.Last().Refusal != fake.BadSignature {
					t.Errorf("got %v, want a refused signature", err)
				}
			})
		}
	}
}

func TestUnboundModelNeedsThinkingInAnOpenToolLoop(t *testing.T) {
	conv := fake.Conversation{Messages: []fake.Message{fake.User("Hi."), calls("a"), fake.Result("a", "1")}}
	wantVerdict(t, &fake.Provider{Think: true, Unbound: true}, fake.Messages, string(conv.Body(fake.Messages)), "must start with a thinking block")
	conv.Messages[1].Thinking, conv.Messages[1].Signature = "Hmm.", "any"
	wantVerdict(t, &fake.Provider{Think: true, Unbound: true}, fake.Messages, string(conv.Body(fake.Messages)), "")
}
