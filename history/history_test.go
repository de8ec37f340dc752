package history_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/fake"
)

func parse(t testing.TB, d history.Dialect, body string) *history.Request {
	t.Helper()
	r, err := history.Parse(d, []byte(body))
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func decode(t testing.TB, d history.Dialect, raw string) *history.Message {
	t.Helper()
	m, err := d.Decode([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestEndpointsAreKnownByHowTheyEnd(t *testing.T) {
	for path, want := range map[string]history.Endpoint{
		"/openai/deployments/d/chat/completions": {history.Chat, false, "/openai/deployments/d/chat/completions", "/openai/deployments/d"},
		"/v1/messages/count_tokens":              {history.Messages, true, "/v1/messages", "/v1"},
		"/v1/responses/":                         {history.Responses, false, "/v1/responses", "/v1"},
		"/v1/responses/compact":                  {},
		"/v1/messages/batches":                   {},
		"/v1/completions":                        {},
	} {
		if got, _ := history.EndpointAt(path); got != want {
			t.Errorf("%s: %+v", path, got)
		}
	}
}

func TestRolesAndParts(t *testing.T) {
	kinds := func(k ...history.Kind) []history.Kind { return k }
	for _, test := range []struct {
		dialect history.Dialect
		raw     string
		role    history.Role
		kinds   []history.Kind
	}{
		{history.Chat, `{"role":"developer","content":"x"}`, history.System, kinds(history.Text)},
		{history.Chat, `{"role":"user","content":[{"type":"image_url","image_url":{"url":"u"}},{"type":"input_audio","input_audio":{"data":"AA"}}]}`, history.User, kinds(history.Image, history.File)},
		{history.Chat, `{"role":"assistant","function_call":{"name":"f","arguments":"{}"}}`, history.Assistant, kinds(history.Call)},
		{history.Chat, `{"role":"function","name":"f","content":"x"}`, history.Tool, kinds(history.Result)},
		{history.Messages, `{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"}]}`, history.Tool, kinds(history.Result)},
		{history.Messages, `{"role":"user","content":[{"type":"tool_result","tool_use_id":"a"},{"type":"text","text":"x"}]}`, history.User, kinds(history.Result, history.Text)},
		{history.Messages, `{"role":"assistant","content":[{"type":"redacted_thinking","data":"x"},{"type":"server_tool_use","id":"s"},{"type":"web_search_tool_result","tool_use_id":"s"}]}`, history.Assistant, kinds(history.Reasoning, history.Call, history.Result)},
		{history.Messages, `{"role":"user","content":[{"type":"document","source":{"type":"text","data":"x"}},{"type":"document","source":{"type":"base64","data":"AA"}}]}`, history.User, kinds(history.Text, history.File)},
		{history.Responses, `{"type":"custom_tool_call","call_id":"a","input":"ls"}`, history.Assistant, kinds(history.Call)},
		{history.Responses, `{"type":"mcp_approval_response","approval_request_id":"a"}`, history.Tool, kinds(history.Result)},
		{history.Responses, `{"type":"additional_tools","tools":[]}`, history.System, kinds(history.Opaque)},
		{history.Responses, `{"type":"compaction","encrypted_content":"x"}`, history.Pinned, kinds(history.Opaque)},
		{history.Responses, `{"type":"novelty"}`, history.Other, kinds(history.Opaque)},
	} {
		m := decode(t, test.dialect, test.raw)
		var got []history.Kind
		for _, p := range m.Parts {
			got = append(got, p.Kind)
		}
		if m.Role != test.role || !slices.Equal(got, test.kinds) {
			t.Errorf("%s is %s with %v", test.raw, m.Role, got)
		}
	}
}

func TestTheChainIgnoresOnlyWhatClientsVary(t *testing.T) {
	chain := func(messages string) [32]byte {
		r := parse(t, history.Messages, `{"messages":[`+messages+`]}`)
		return r.Items[len(r.Items)-1].Chain
	}
	const user, call = `{"role":"user","content":"hi é"}`, `{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"f","input":{"x":1,"y":2}}]}`
	want := chain(user + "," + call)
	for messages, same := range map[string]bool{
		`{"role":"system","content":"9:00"},` + user + "," + call:                                                 true,
		`{"content":[{"type":"text","text":"hi \u00e9","cache_control":{}}], "role":"user"},` + call:              true,
		user + "," + strings.Replace(call, `"x":1,"y":2`, `"y": 2, "x": 1`, 1):                                    true,
		user + "," + strings.Replace(call, `[`, `[{"type":"thinking","thinking":"hm","signature":"s"},`, 1):       true,
		user + "," + strings.Replace(call, `"y":2`, `"y":3`, 1):                                                   false,
		user + `,{"role":"system","content":"9:00"},` + call:                                                      false,
		`{"role":"user","content":[{"type":"text","text":"hi"},{"type":"text","text":" é"}]},` + call:             false,
		`{"role":"user","content":[{"type":"text","text":"hi é"},{"type":"image","source":{"url":"u"}}]},` + call: false,
	} {
		if (chain(messages) == want) != same {
			t.Errorf("%s: same chain is %v", messages, !same)
		}
	}
}

func TestBodiesThatCannotBeRead(t *testing.T) {
	refused := func(err error) bool { return errors.As(err, new(*history.RefusedError)) }
	syntax := func(err error) bool {
		return errors.As(err, new(*history.SyntaxError)) && !strings.Contains(err.Error(), "secret")
	}
	empty := func(err error) bool { return errors.Is(err, history.ErrNoHistory) }
	for body, is := range map[string]func(error) bool{
		`{"messages":[{}],"messages":[{}]}`:                                  refused,
		`{"meſſages":[{}],"m\u0065ssages":[{}]}`:                             refused,
		`{"tools":` + strings.Repeat("[", 5000):                              refused,
		`{"messages":[` + strings.Repeat("{},", history.MaxMessages) + "1]}": refused,
		`{"messages":[{"secret":secret}]}`:                                   syntax,
		`{"messages":[{},]}`:                                                 syntax,
		`{"messages":[{}]} x`:                                                syntax,
		``:                                                                   syntax,
		`{"messages":[]}`:                                                    empty,
		`{"Messages":[{}]}`:                                                  empty,
	} {
		if _, err := history.Parse(history.Chat, []byte(body)); !is(err) {
			t.Errorf("%.60s: %v", body, err)
		}
	}
}

func TestEditsLeaveOtherBytesAlone(t *testing.T) {
	thought := `{"type":"thinking","thinking":"a","signature":"s"}`
	unsign := func(e *history.Editor, m *history.Message) {
		for p := range m.All(history.Reasoning) {
			e.Remove(p)
		}
	}
	carry := func(e *history.Editor, _ *history.Message) {
		e.Append("note")
		e.AppendContent(decode(t, history.Messages, `{"role":"user","content":[{"type":"tool_result"}, {"type":"image","x":1.0}]}`))
	}
	for _, test := range []struct {
		dialect   history.Dialect
		raw, want string
		edit      func(*history.Editor, *history.Message)
	}{
		{history.Messages, `{"role":"assistant","content":[` + thought + ` , {"type":"text","text":"x"},` + thought + `,` + thought + `]}`,
			`{"role":"assistant","content":[ {"type":"text","text":"x"}]}`, unsign},
		{history.Chat, `{"role":"assistant","content":"x", "reasoning_details":[{}]}`, `{"role":"assistant","content":"x"}`, unsign},
		{history.Chat, `{"role":"user","content":"\ud83d","n":1.0}`, `{"role":"user","content":"\ud83d\n\n<\"é\">","n":1.0}`,
			func(e *history.Editor, _ *history.Message) { e.Append(`<"é">`) }},
		{history.Messages, `{"role":"user","content":"a"}`, `{"role":"user","content":[{"type":"text","text":"a\n\nnote"},{"type":"image","x":1.0}]}`, carry},
		{history.Responses, `{"role":"user","content":[{"type":"input_image"} ]}`, `{"role":"user","content":[{"type":"input_text","text":"gone"},{"type":"input_text","text":"b"}]}`,
			func(e *history.Editor, m *history.Message) { e.Replace(&m.Parts[0], "gone"); e.Append("b") }},
	} {
		m := decode(t, test.dialect, test.raw)
		e := m.Edit()
		if test.edit(e, m); string(e.Bytes()) != test.want {
			t.Errorf("%s\nbecame %s", test.raw, e.Bytes())
		}
	}
}

type byteCounter struct{}

func (byteCounter) Message(m *history.Message) int { return len(m.Raw) }

// described is all that a parse tells about the messages.
func described(r *history.Request) (all []string) {
	tokens := r.Tokens(byteCounter{})
	for i, it := range r.Items {
		all = append(all, fmt.Sprint(it.Role, it.Ordinal, it.Chained, it.Chain, it.Signed, it.Media, tokens[i], string(r.Raw(i))))
	}
	return append(all, r.Model, r.Hidden, string(r.System), string(r.Tools))
}

func TestAMemoNeverChangesAResult(t *testing.T) {
	property := func(t *rapid.T) {
		d := rapid.SampledFrom(fake.Dialects).Draw(t, "dialect")
		c := fake.AgentHistory(rapid.Uint64Range(0, 3).Draw(t, "history"), 3000)
		memo := history.NewMemo(1 << 20)
		for range 8 {
			i := rapid.IntRange(0, len(c.Messages)-1).Draw(t, "message")
			switch rapid.IntRange(0, 4).Draw(t, "change") {
			case 0:
				c.System += "x"
			case 1: // the same length, so that every offset still matches
				c.Messages[i].Text = strings.Replace(c.Messages[i].Text, "e", "o", 1)
			case 2:
				c.Messages = slices.Insert(c.Messages, i, fake.User("inserted"))
			default:
				c.Add(fake.Assistant("more"), fake.User("and more"))
			}
			body := c.Body(d)
			warm, err := memo.Parse(1, history.Dialect(d), body)
			cold, _ := history.Parse(history.Dialect(d), body)
			if err != nil || !reflect.DeepEqual(described(warm), described(cold)) {
				t.Fatal("the memo changed the result", err)
			}
		}
	}
	for seed := range 40 {
		rapid.Custom(func(t *rapid.T) bool { property(t); return true }).Example(seed)
	}
}

func TestAMemoSkipsWhatItKnowsForItsOwnerOnly(t *testing.T) {
	memo, c := history.NewMemo(1<<20), fake.AgentHistory(1, 20_000)
	newBytes := func(owner uint64) int {
		r, err := memo.Parse(owner, history.Chat, c.Body(fake.Chat))
		if err != nil {
			t.Fatal(err)
		}
		return r.NewBytes
	}
	all := newBytes(1)
	c.System = "It is now a different time."
	c.Add(fake.Assistant("done"), fake.User("thanks"))
	if known, stranger := newBytes(1), newBytes(2); known > 200 || stranger < all/2 {
		t.Errorf("of %d bytes, %d were new to their owner and %d to another", all, known, stranger)
	}
}

func FuzzParse(f *testing.F) {
	for i, d := range fake.Dialects {
		c := &fake.Conversation{System: "s", Messages: []fake.Message{
			{Role: fake.RoleUser, Text: "u", Images: []string{"AA"}},
			{Role: fake.RoleAssistant, Thinking: "t", Signature: "s", Calls: []fake.ToolCall{{ID: "a", Name: "f", Arguments: `{"k":1}`}}},
			fake.Result("a", "r"),
		}}
		f.Add(uint8(i), c.Body(d))
		f.Add(uint8(i), []byte(`{"input":"x","messages":[1,"a",[],{"role":"user","content":{}},{"role":"user"},{"role":"user","content":[[],"s",null]}]}`))
	}
	memo := history.NewMemo(1 << 20)
	f.Fuzz(func(t *testing.T, dialect uint8, body []byte) {
		d := history.Dialect(fake.Dialects[int(dialect)%len(fake.Dialects)])
		r, err := history.Parse(d, body)
		if errors.As(err, new(*history.SyntaxError)) && json.Valid(body) && bytes.TrimSpace(body)[0] == '{' || err == nil && !json.Valid(body) {
			t.Fatalf("the standard library disagrees with %v", err)
		}
		if warm, again := memo.Parse(1, d, body); (err == nil) != (again == nil) || err == nil && !reflect.DeepEqual(described(warm), described(r)) {
			t.Fatal("the memo changed the result")
		}
		if err != nil {
			return
		}
		entries := make([]history.Entry, len(r.Items))
		for i := range entries {
			entries[i].Index = i
		}
		if !bytes.Equal(bytes.Join(r.Render(entries), nil), body) {
			t.Fatal("rendering every message changed the body")
		}
		for i := range entries {
			entries[i].Raw = editEverything(r.Message(i))
		}
		if edited, err := history.Parse(d, bytes.Join(r.Render(entries), nil)); err != nil || len(edited.Items) != len(r.Items) {
			t.Fatalf("editing broke the body: %v", err)
		}
	})
}

func editEverything(m *history.Message) []byte {
	e := m.Edit()
	var edit func([]history.Part)
	edit = func(parts []history.Part) {
		for i := range parts {
			if edit(parts[i].Parts); i%2 == 0 || !e.Remove(&parts[i]) {
				e.Replace(&parts[i], "x")
			}
		}
	}
	if edit(m.Parts); m.Role == history.User {
		e.Append("y")
		e.AppendContent(m)
	}
	return e.Bytes()
}
