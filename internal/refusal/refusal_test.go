package refusal

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

type example struct {
	source, message string
	want            Refusal
}

func examples(tb testing.TB) []example {
	tb.Helper()
	data, err := os.ReadFile("testdata/wordings.txt")
	if err != nil {
		tb.Fatal(err)
	}
	kinds := map[string]Kind{None.String(): None, Length.String(): Length, Signature.String(): Signature}
	var all []example
	for line := range strings.Lines(string(data)) {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		fields := strings.SplitN(line, " | ", 3)
		e := example{source: fields[1], message: fields[2]}
		var kind, counts string
		if _, err := fmt.Sscan(fields[0], &kind, &e.want.Window, &e.want.Input, &counts); err != nil {
			tb.Fatalf("%s: %v", line, err)
		}
		e.want.Kind, e.want.CountsOutput = kinds[kind], counts == "yes"
		all = append(all, e)
	}
	return all
}

func quote(s string) string {
	quoted, _ := jsontext.AppendQuote(nil, s) // Invalid UTF-8 is replaced.
	return string(quoted)
}

func openAIError(message string) string {
	return `{"error":{"message":` + quote(message) + `,"type":"invalid_request_error","param":"messages","code":null}}`
}

func TestWordings(t *testing.T) {
	for _, e := range examples(t) {
		if got := Classify(http.StatusBadRequest, []byte(openAIError(e.message))); got != e.want {
			t.Errorf("%s: %s\n got %+v, want %+v", e.source, e.message, got, e.want)
		}
	}
}

func TestEnvelopeAndStatusDoNotMatter(t *testing.T) {
	const message = "prompt is too long: 9000 tokens > 8192 maximum"
	want := Refusal{Kind: Length, Window: 8192, Input: 9000}
	m := quote(message)
	for _, tc := range []struct {
		name   string
		status int
		body   string
	}{
		{"plain text", 500, message},
		{"HTML", 502, "<html><body><p>" + message + "</p></body></html>"},
		{"bare string", 400, m},
		{"flat", 413, `{"message":` + m + `}`},
		{"error as a string", 404, `{"error":` + m + `}`},
		{"array", 400, `[{"error":{"code":400,"message":` + m + `,"errors":[{"message":` + m + `}]}}]`},
		{"FastAPI", 422, `{"detail":[{"loc":["body"],"msg":` + m + `}]}`},
		{"escaped", 400, strings.ReplaceAll(openAIError(message), ">", `\u003e`)},
		{"JSON in metadata", 400, `{"error":{"message":"Provider returned error","metadata":{"raw":` + quote(openAIError(message)) + `}}}`},
		{"JSON twice within prose", 503, openAIError("upstream said: " + openAIError("HTTP 400 "+openAIError(message)) + " (no fallback)")},
		{"Python dictionary", 400, openAIError("Error code: 400 - {'error': {'message': '" + message + "', 'type': None}}")},
		{"Apigee", 400, `{"fault":{"faultstring":` + m + `}}`},
		{"event stream", 400, "event: error\ndata: " + openAIError(message) + "\n\n"},
		{"cut short", 400, `{"error":{"message":` + m + `,"n_ctx":81`},
		{"Tencent", 200, `{"Response":{"Error":{"Code":"InvalidParameter","Message":` + m + `}}}`},
		{"Baidu", 200, `{"error_code":336103,"error_msg":` + m + `}`},
		{"MiniMax", 200, `{"choices":null,"base_resp":{"status_code":1039,"status_msg":` + m + `}}`},
		{"Cloudflare", 200, `{"errors":[{"message":` + m + `}],"success":false}`},
		{"flat with a code", 200, `{"code":400,"message":` + m + `}`},
		{"Responses error event", 200, `{"type":"error","message":` + m + `}`},
		{"failed response", 200, `{"type":"response.failed","response":{"instructions":"rate limit","error":{"message":` + m + `}}}`},
		{"error in a choice", 200, `{"choices":[{"delta":{},"error":{"message":` + m + `}}]}`},
	} {
		if got := Classify(tc.status, []byte(tc.body)); got != want {
			t.Errorf("%s: got %+v, want %+v", tc.name, got, want)
		}
	}
}

func TestFieldsBesideTheMessageCount(t *testing.T) {
	for _, tc := range []struct {
		status int
		body   string
		want   Refusal
	}{
		{400, `{"error":{"message":"Bad request","code":"context_length_exceeded"}}`, Refusal{Kind: Length}},
		{400, `{"error":{"message":"no","type":"exceed_context_size_error","n_prompt_tokens":2500,"n_ctx":2048}}`, Refusal{Kind: Length, Window: 2048, Input: 2500}},
		{400, `{"error":{"message":"Too many input tokens","type":"rate_limit_error"}}`, Refusal{}},
		{429, `{"error":{"message":"Too many input tokens"}}`, Refusal{}},
		{429, `{"error":{"message":"Your input exceeds the context window"}}`, Refusal{Kind: Length}},
		{413, ``, Refusal{}},
	} {
		if got := Classify(tc.status, []byte(tc.body)); got != tc.want {
			t.Errorf("%d %s: got %+v, want %+v", tc.status, tc.body, got, tc.want)
		}
	}
}

// outsideErrors returns bodies in which text is output or an echo of the request, by status.
func outsideErrors(text string) map[int][]string {
	q := quote(text)
	return map[int][]string{
		200: {
			`{"choices":[{"message":{"role":"assistant","content":` + q + `}}],"error":null}`,
			`{"type":"message","content":[{"type":"tool_use","input":{"error":{"message":` + q + `}}}]}`,
			`{"type":"response.created","response":{"error":null,"metadata":{"error":` + q + `}}}`,
			`{"message":` + q + `,"code":0}`,
		},
		400: {
			`{"detail":[{"msg":"Field required","input":{"message":` + q + `}}]}`,
			`{"error":{"message":"Failed to call a function","failed_generation":` + q + `}}`,
			`{"error":{"message":"Flagged","metadata":{"flagged_input":` + q + `}}}`,
			openAIError(`Bad role in {"role":"robot","content":` + q + `}`),
			openAIError(`[{'type': 'missing', 'msg': 'Field required', 'input': ` + text),
		},
	}
}

func FuzzOnlyErrorFieldsAreJudged(f *testing.F) {
	f.Add("This model's maximum context length is 8192 tokens. However, you requested 9000 tokens.")
	f.Add(openAIError("Invalid `signature` in `thinking` block"))
	f.Add(openAIError("prompt is too long"))
	f.Fuzz(func(t *testing.T, text string) {
		for status, bodies := range outsideErrors(text) {
			for _, body := range bodies {
				if got := Classify(status, []byte(body)); got != (Refusal{}) {
					t.Errorf("%d %s: got %+v", status, body, got)
				}
			}
		}
	})
}

func FuzzFiguresAreSane(f *testing.F) {
	for _, e := range examples(f)[:20] {
		f.Add(400, []byte(openAIError(e.message)))
	}
	f.Add(400, []byte("context length exceeded: limit 99999999999999999999999"))
	f.Add(200, []byte(strings.Repeat(`{"error":`, 20000)))
	f.Add(500, []byte(strings.Repeat(`{"`, 20000)))
	f.Fuzz(func(t *testing.T, status int, body []byte) {
		before := string(body)
		got := Classify(status, body)
		if string(body) != before {
			t.Error("the body was changed")
		}
		if got.Kind != Length && got != (Refusal{Kind: got.Kind}) {
			t.Errorf("figures without a refusal for length: %+v", got)
		}
		if got.Window != 0 && (got.Window < minWindow || got.Window > maxFigure) || got.Input < 0 || got.Input > maxFigure {
			t.Errorf("figures out of range: %+v", got)
		}
	})
}

func TestFiguresFollowTheMessage(t *testing.T) {
	for _, window := range []int{512, 2013, 2048, 131072, 10_000_000} {
		message := "The input (" + strconv.Itoa(window+7) + " tokens) is longer than the model's context length (" + strconv.Itoa(window) + " tokens)."
		want := Refusal{Kind: Length, Window: window, Input: window + 7}
		if got := Classify(400, []byte(openAIError(message))); got != want {
			t.Errorf("%s: got %+v", message, got)
		}
	}
}

func TestLimitsThatDisagreeGiveNoWindow(t *testing.T) {
	got := Classify(400, []byte("The prompt exceeds the context window of 8192 tokens. The fallback's limit is 4096 tokens."))
	if got != (Refusal{Kind: Length}) {
		t.Errorf("got %+v", got)
	}
}

func BenchmarkClassify(b *testing.B) {
	for _, bc := range []struct {
		name   string
		status int
		body   string
	}{
		{"success", 200, `{"id":"c1","choices":[{"index":0,"message":{"role":"assistant","content":"Hello."},"finish_reason":"stop"}]}`},
		{"rate limit", 429, openAIError("Rate limit reached for this model on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000.")},
		{"length", 400, openAIError("This model's maximum context length is 8192 tokens. However, your messages resulted in 9001 tokens.")},
		{"largest", 500, strings.Repeat("the prompt has 12 tokens and ", 2200)},
	} {
		b.Run(bc.name, func(b *testing.B) {
			body := []byte(bc.body)
			b.ReportAllocs()
			for b.Loop() {
				Classify(bc.status, body)
			}
		})
	}
}
