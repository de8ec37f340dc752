package estimate

import (
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/tokens"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// count estimates a request, given its members other than the model.
func count(tb testing.TB, d history.Dialect, model, members string) int {
	tb.Helper()
	r, err := history.Parse(d, fmt.Appendf(nil, `{"model":%q,%s}`, model, members))
	if err != nil {
		tb.Fatal(err)
	}
	return total(r)
}

func total(r *history.Request) int {
	c := For(r.Model, r.Dialect)
	n := c.Preamble(r)
	for i := range r.Items {
		n += c.Message(r.Message(i))
	}
	return n
}

const (
	hello   = `{"role":"user","content":"Hello"}`
	weather = `"name":"weather","description":"Look up the weather."`
	city    = `{"type":"object","properties":{"city":{"type":"string"}},"required":["city"]}`
)

var prose = strings.Repeat(" word", 1000) // 1,000 tokens

func TestMessagesAreFramed(t *testing.T) {
	for _, c := range []struct {
		model, messages string
		want            int
	}{
		{"gpt-4o", hello, 3 + 4 + 1},
		{"my-model", hello + "," + hello, 3 + 2*(4+1)},
		{"gpt-4o", `{"role":"user","name":"sam","content":[{"type":"text","text":"Hello"}]}`, 3 + 4 + 1 + 2},
		{"gpt-5", hello + `,{"role":"assistant","content":"Hi"}`, 2 + 2*(4+1) + 2},
	} {
		if got := count(t, history.Chat, c.model, `"messages":[`+c.messages+`]`); got != c.want {
			t.Errorf("%s %s: %d tokens, want %d", c.model, c.messages, got, c.want)
		}
	}
}

func TestTextFollowsTheModel(t *testing.T) {
	const russian = "Съешь ещё этих мягких французских булок"
	for _, c := range []struct {
		model, text string
		want        int
	}{
		{"gpt-4-turbo", russian, tokens.CL100k.Count(russian)},
		{"gpt-35-turbo", russian, tokens.CL100k.Count(russian)},
		{"gpt-4o", russian, tokens.O200k.Count(russian)},
		{"gpt-4.1", russian, tokens.O200k.Count(russian)},
		{"", prose, 1000},
		{"claude-sonnet-4-20250514", prose, 1150},
		{"anthropic/claude-opus-4.7", prose, 1400},
	} {
		if got := For(c.model, history.Chat).Text(c.text); got != c.want {
			t.Errorf("%q: %d tokens, want %d", c.model, got, c.want)
		}
	}
}

func TestModelsThatCountAlikeShareACounter(t *testing.T) {
	if For("my-model", history.Chat) != For("your-model", history.Chat) {
		t.Error("each unknown name has its own counter")
	}
	if For("gpt-4o", history.Chat) == For("claude-opus-4-7", history.Chat) {
		t.Error("two families share a counter")
	}
}

func TestEveryPlaceThatHoldsTextCounts(t *testing.T) {
	chat, messages, responses := history.Chat, history.Messages, history.Responses
	for _, c := range []struct {
		dialect history.Dialect
		members string
	}{
		{chat, `"messages":[{"role":"tool","tool_call_id":"a","content":"TEXT"}]`},
		{chat, `"messages":[{"role":"assistant","tool_calls":[{"function":{"name":"f","arguments":"{\"a\": \"TEXT\"}"}}]}]`},
		{chat, `"messages":[{"role":"assistant","tool_calls":[{"custom":{"name":"f","input":"\": TEXT"}}]}]`},
		{chat, `"messages":[HELLO],"tools":[{"type":"function","function":{"name":"f","description":"TEXT"}}]`},
		{chat, `"messages":[HELLO],"functions":[{"name":"f","parameters":{"properties":{"a":{"required":true,"description":"TEXT"}}}}]`},
		{chat, `"messages":[HELLO],"response_format":{"json_schema":{"schema":{"properties":{"format":{"description":"TEXT"}}}}}`},
		{messages, `"messages":[HELLO],"system":"TEXT"`},
		{messages, `"messages":[HELLO],"system":[{"type":"text","text":"TEXT"}]`},
		{messages, `"messages":[HELLO],"tools":[{"name":"f","input_schema":{"properties":{"a":{"enum":["TEXT"]}}}}]`},
		{messages, `"messages":[HELLO],"output_config":{"format":{"schema":{"title":"TEXT"}}}`},
		{messages, `"messages":[{"role":"user","content":[{"type":"tool_result","content":[{"type":"text","text":"TEXT"}]}]}]`},
		{responses, `"input":"Hello","instructions":"TEXT"`},
		{responses, `"input":"Hello","tools":[{"type":"custom","name":"f","format":{"definition":"TEXT"}}]`},
		{responses, `"input":"Hello","text":{"format":{"schema":{"title":"TEXT"}}}`},
		{responses, `"input":[{"type":"future_item","note":"TEXT"}]`},
	} {
		for _, model := range []string{"gpt-4o", "claude-sonnet-4-6"} {
			with := func(text string) int {
				return count(t, c.dialect, model, strings.NewReplacer("TEXT", "word"+text, "HELLO", hello).Replace(c.members))
			}
			if got, want := with(prose)-with(""), For(model, c.dialect).Text(prose); got < want-2 || got > want+2 {
				t.Errorf("%s %s: the text adds %d tokens, want %d", model, c.members, got, want)
			}
		}
	}
}

func TestWhatTheModelDoesNotReadIsFree(t *testing.T) {
	for _, c := range []struct {
		dialect history.Dialect
		members string
	}{
		{history.Messages, `"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"Hm.","signature":"DATA"}]}]`},
		{history.Messages, `"messages":[{"role":"user","content":[{"type":"document","source":{"type":"base64","data":"DATA"}}]}]`},
		{history.Messages, `"messages":[` + hello + `],"tools":[{"name":"f","description":"DATA","defer_loading":true}]`},
		{history.Chat, `"messages":[{"role":"user","content":[{"type":"input_audio","input_audio":{"data":"DATA"}}]}]`},
		{history.Chat, `"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"data:image/png;base64,DATA"}}]}]`},
		{history.Chat, `"messages":[{"role":"tool","tool_call_id":"DATA","content":"ok"}]`},
	} {
		with := func(data string) int {
			return count(t, c.dialect, "claude-sonnet-4-6", strings.ReplaceAll(c.members, "DATA", data))
		}
		if short, long := with("QUJD"), with(strings.Repeat("QUJD", 5000)); short != long {
			t.Errorf("%s: %d tokens with short data, %d with long", c.members, short, long)
		}
	}
}

func TestReasoningCountsWhileTheModelKeepsIt(t *testing.T) {
	const (
		call   = `{"type":"function_call","call_id":"a","name":"f","arguments":"{}"},{"type":"function_call_output","call_id":"a","output":"ok"}`
		sealed = `{"type":"reasoning","summary":[],"encrypted_content":"THOUGHT"}`
		answer = `"messages":[{"role":"assistant","content":[{"type":"thinking","thinking":"THOUGHT"},{"type":"text","text":"Yes."}]}]`
	)
	for _, c := range []struct {
		dialect        history.Dialect
		model, members string
		counts         bool
	}{
		{history.Responses, "gpt-5", `"input":[` + hello + "," + sealed + "," + call + `]`, true},
		{history.Responses, "gpt-5", `"input":[` + hello + "," + sealed + "," + call + "," + hello + `]`, false},
		{history.Responses, "gpt-5.6", `"input":[` + hello + "," + sealed + "," + call + "," + hello + `]`, true},
		{history.Messages, "claude-sonnet-4", answer, false},
		{history.Messages, "claude-sonnet-4-6", answer, true},
		{history.Chat, "deepseek-chat", `"messages":[{"role":"assistant","reasoning_content":"THOUGHT","tool_calls":[{"function":{"name":"f"}}]}]`, true},
	} {
		with := func(thought string) int {
			return count(t, c.dialect, c.model, strings.ReplaceAll(c.members, "THOUGHT", thought))
		}
		if added := with(prose) - with(""); (added > 0) != c.counts || added > 1200 {
			t.Errorf("%s %s: reasoning adds %d tokens", c.model, c.members, added)
		}
	}
}

func TestSpacesInArgumentsAreFree(t *testing.T) {
	with := func(arguments string) int {
		return count(t, history.Chat, "gpt-4o", fmt.Sprintf(`"messages":[{"role":"assistant","function_call":{"name":"f","arguments":%q}}]`, arguments))
	}
	if tight, loose := with(`{"a":1,"b":[2,3]}`), with("{\n  \"a\": 1,\n  \"b\": [2, 3]\n}"); tight != loose {
		t.Errorf("%d tokens without spaces, %d with", tight, loose)
	}
}

func TestToolChoiceCounts(t *testing.T) {
	for _, c := range []struct {
		model, choice string
		want          int
	}{
		{"gpt-4o", `"auto"`, 0},
		{"gpt-4o", `"none"`, 1},
		{"gpt-4o", `{"type":"function","function":{"name":"weather"}}`, forcedCall + 1},
		{"claude-haiku-4-5", `{"type":"auto"}`, 0},
		{"claude-haiku-4-5", `{"type":"any"}`, claude45.forcedTool},
	} {
		members := `"messages":[` + hello + `],"tools":[{` + weather + `}]`
		if got := count(t, history.Chat, c.model, members+`,"tool_choice":`+c.choice) - count(t, history.Chat, c.model, members); got != c.want {
			t.Errorf("%s %s adds %d tokens, want %d", c.model, c.choice, got, c.want)
		}
	}
}

func TestToolsJoinTheSystemMessage(t *testing.T) {
	const tools = `,"tools":[{"type":"function","function":{` + weather + `,"parameters":` + city + `}}]`
	declared := 5 + tokens.O200k.Count("namespace functions {\n\n// Look up the weather.\n"+
		"type weather = (_: { city: string }) => any;\n\n} // namespace functions")
	for first, joint := range map[string]int{
		hello: 4,
		`{"role":"system","content":"Be brief."}`: 0,
		`{"role":"system","content":"Be brief"}`:  1,
	} {
		messages := `"messages":[` + first + `]`
		for range 2 { // The second count is a remembered one.
			if got := count(t, history.Chat, "gpt-4o", messages+tools) - count(t, history.Chat, "gpt-4o", messages); got != declared+joint {
				t.Errorf("after %s, tools add %d tokens, want %d", first, got, declared+joint)
			}
		}
	}
}

func FuzzAnyPreambleIsCounted(f *testing.F) {
	for _, seed := range []string{
		`null`, `[]`, `[null,1,"a",{"function":7}]`, `{"format":{"schema":[1]}}`, `"\ud83d"`,
		`[{"name":"f","parameters":{"properties":{"a":null,"b":true,"c":{"$ref":"#"},"d":{"type":[1],"items":[]}}}}]`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		raw := []byte(value)
		r := &history.Request{Dialect: history.Chat, System: raw, Tools: raw, ToolChoice: raw, Format: raw}
		for _, model := range []string{"gpt-4o", "claude-opus-4-7"} {
			if n := For(model, r.Dialect).Preamble(r); n <= 0 || n > 2000+50*len(raw) {
				t.Errorf("%s: %d tokens for %d bytes", model, n, len(raw))
			}
		}
	})
}

// BenchmarkPreamble counts 50 KB of tools, at first sight and on later turns.
func BenchmarkPreamble(b *testing.B) {
	definition := `{"type":"function","function":{"name":"weather","description":"` + prose[:800] + `","parameters":` + city + `}}`
	r := &history.Request{Dialect: history.Chat, Model: "gpt-4o", Tools: []byte("[" + strings.Repeat(definition+",", 52) + definition + "]")}
	total(r)
	b.Run("new", func(b *testing.B) {
		for b.Loop() {
			fieldCounts.Purge()
			total(r)
		}
	})
	b.Run("remembered", func(b *testing.B) {
		for b.Loop() {
			total(r)
		}
	})
}
