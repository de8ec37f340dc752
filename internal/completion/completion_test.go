package completion

import (
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/pleat/pleat/history"
)

// A stub gives one reply, and remembers the request.
type stub struct {
	status int
	reply  string
	err    error

	request *http.Request
	sent    string
	closed  bool
}

func (s *stub) RoundTrip(r *http.Request) (*http.Response, error) {
	body, _ := io.ReadAll(r.Body)
	if s.request, s.sent = r, string(body); s.err != nil {
		return nil, s.err
	}
	return &http.Response{StatusCode: s.status, Body: struct {
		io.Reader
		io.Closer
	}{strings.NewReader(s.reply), s}}, nil
}

func (s *stub) Close() error {
	s.closed = true
	return nil
}

func callTo(s *stub, d history.Dialect) Call {
	return Call{
		Dialect: d, URL: &url.URL{Scheme: "http", Host: "localhost", Path: "/any", RawQuery: "key=secret"},
		Header: http.Header{"Api-Key": {"secret"}}, Transport: s, Model: "m", System: "S", User: "U", MaxTokens: 9,
	}
}

func TestAskSendsOnlyTheQuestionAndReadsTheAnswer(t *testing.T) {
	const chatMessages = `{"model":"m","messages":[{"role":"system","content":"S"},{"role":"user","content":"U"}],`
	const chatUsage = `"usage":{"prompt_tokens":6,"completion_tokens":2}}`
	for _, c := range []struct {
		dialect          history.Dialect
		completionTokens bool
		request, reply   string
	}{
		{history.Chat, false, chatMessages + `"max_tokens":9,"stream":false}`, `{"choices":[{"message":{"content":"ab"},"finish_reason":"stop"}],` + chatUsage},
		{
			history.Chat, true, chatMessages + `"max_completion_tokens":9,"stream":false}`,
			`{"choices":[{"message":{"content":[{"type":"thinking"},{"type":"text","text":"a"},{"type":"text","text":"b"}]}}],` + chatUsage,
		},
		{
			history.Messages, false, `{"model":"m","max_tokens":9,"system":"S","messages":[{"role":"user","content":"U"}]}`,
			`{"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"a"},{"type":"text","text":"b"}],"stop_reason":"end_turn",` +
				`"usage":{"input_tokens":1,"cache_read_input_tokens":2,"cache_creation_input_tokens":3,"output_tokens":2}}`,
		},
		{
			history.Responses, false, `{"model":"m","instructions":"S","input":[{"role":"user","content":"U"}],"max_output_tokens":9,"store":false}`,
			`{"status":"completed","output":[{"type":"reasoning","content":[{"type":"reasoning_text","text":"hm"}]},` +
				`{"type":"message","content":[{"type":"output_text","text":"ab"}]}],"usage":{"input_tokens":6,"output_tokens":2}}`,
		},
	} {
		s := &stub{status: http.StatusOK, reply: c.reply}
		call := callTo(s, c.dialect)
		call.CompletionTokens = c.completionTokens
		if got, err := Ask(t.Context(), call); err != nil || got != (Answer{"ab", 6, 2}) || !s.closed {
			t.Errorf("%s: got %+v, %v", c.dialect, got, err)
		}
		h := s.request.Header
		if s.sent != c.request || *s.request.URL != *call.URL || h.Get("Api-Key") != "secret" || h.Get("Authorization") != "" || len(call.Header) != 1 {
			t.Errorf("%s: sent %s to %s with %v", c.dialect, s.sent, s.request.URL, h)
		}
	}
}

func TestAnUnfinishedReplyIsAnErrorThatStillTellsItsCost(t *testing.T) {
	for _, c := range []struct {
		dialect history.Dialect
		fields  string
		want    error
	}{
		{history.Chat, `"choices":[{"message":{"content":"a"},"finish_reason":"length"}]`, errCutOff},
		{history.Chat, `"choices":[{"message":{"content":"a"},"finish_reason":"content_filter"}]`, errCutOff},
		{history.Chat, `"choices":[{"message":{"tool_calls":[{"id":"1"}]}}]`, errToolCall},
		{history.Chat, `"choices":[{"message":{"function_call":{"name":"f"}}}]`, errToolCall},
		{history.Chat, `"choices":[]`, errShape},
		{history.Messages, `"content":[{"type":"text","text":"a"}],"stop_reason":"max_tokens"`, errCutOff},
		{history.Messages, `"stop_reason":"refusal"`, errCutOff},
		{history.Messages, `"content":[{"type":"tool_use"}]`, errToolCall},
		{history.Responses, `"status":"incomplete"`, errCutOff},
		{history.Responses, `"output":[{"type":"function_call"}]`, errToolCall},
	} {
		s := &stub{status: http.StatusOK, reply: `{"usage":{"prompt_tokens":6,"input_tokens":6},` + c.fields + "}"}
		if got, err := Ask(t.Context(), callTo(s, c.dialect)); !errors.Is(err, c.want) || got.InputTokens != 6 {
			t.Errorf("%s %s: got %+v, %v", c.dialect, c.fields, got, err)
		}
	}
}

func TestAFailureNamesItsCauseAndQuotesNothing(t *testing.T) {
	const tooLong = `{"error":{"message":"secret","code":"context_length_exceeded"}}`
	for d := range dialects {
		for _, c := range []struct {
			stub
			want string
		}{
			{stub{status: http.StatusBadRequest, reply: tooLong}, ErrTooLong.Error()},
			{stub{status: http.StatusOK, reply: tooLong}, ErrTooLong.Error()},
			{stub{status: http.StatusUnauthorized, reply: "wrong key: secret"}, "the upstream answered 401 Unauthorized"},
			{stub{status: http.StatusFound}, "the upstream answered 302 Found"},
			{stub{status: http.StatusOK, reply: "<p>secret"}, errShape.Error()},
			{stub{err: io.ErrUnexpectedEOF}, io.ErrUnexpectedEOF.Error()},
		} {
			if _, err := Ask(t.Context(), callTo(&c.stub, d)); err == nil || err.Error() != c.want {
				t.Errorf("%s: got %v, want %s", d, err, c.want)
			}
		}
	}
}

func TestAModelWhoseNameStartsLikeOpenAIsCanBeAsked(t *testing.T) {
	for _, model := range []string{"o1-my-finetune", "o4rca", "gpt-5-local"} {
		s := &stub{status: http.StatusOK, reply: `{"choices":[{"message":{"content":"a"}}]}`}
		call := callTo(s, history.Chat)
		call.Model = model
		if _, err := Ask(t.Context(), call); err != nil || !strings.Contains(s.sent, `"model":"`+model+`"`) {
			t.Errorf("%s: %v after sending %s", model, err, s.sent)
		}
	}
}
