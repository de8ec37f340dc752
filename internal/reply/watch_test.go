package reply

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	messageStart = "event: message_start\n" +
		`data: {"type":"message_start","message":{"content":[],"usage":{"input_tokens":5,"cache_read_input_tokens":900,"cache_creation_input_tokens":95,"output_tokens":1}}  }` + "\n\n"
	fakeUsage = `"usage":{"prompt_tokens":1,"input_tokens":1,"output_tokens":999}`
)

var usageCases = []struct {
	name, body string
	want       Usage
}{
	{"chat", completion, chatUsage},
	{"chat, indented", strings.NewReplacer(`":`, "\" : ", `,"`, ",\n  \"").Replace("\n" + completion), chatUsage},
	{"chat stream", roleChunk + textChunk + lastChunk, chatUsage},
	{"chat stream, CRLF", strings.ReplaceAll(textChunk+lastChunk, "\n", "\r\n"), chatUsage},
	{"chat stream without usage", roleChunk + textChunk, Usage{}},
	{"usage in every chunk", stream(`{"usage":{"prompt_tokens":9,"completion_tokens":1}}`, `{"usage":{"prompt_tokens":9,"completion_tokens":2}}`), Usage{Input: 9, Output: 2}},
	{"empty usage at the end", stream(`{"usage":{"prompt_tokens":9,"completion_tokens":2}}`, `{"usage":{}}`), Usage{Input: 9, Output: 2}},
	{"DeepSeek", `{"usage":{"prompt_tokens":300,"completion_tokens":3,"prompt_cache_hit_tokens":256,"prompt_cache_miss_tokens":44}}`, Usage{Input: 300, CacheRead: 256, Output: 3}},
	{"Groq", stream(`{"choices":[{"delta":{}}],"x_groq":{"usage":{"queue_time":0.2,"prompt_tokens":93,"completion_tokens":32}}}`), Usage{Input: 93, Output: 32}},
	{"Moonshot", stream(`{"choices":[{"delta":{},"usage":{"prompt_tokens":19,"completion_tokens":3,"cached_tokens":16}}]}`), Usage{Input: 19, CacheRead: 16, Output: 3}},
	{"OpenRouter", `{"usage":{"prompt_tokens":50,"completion_tokens":3,"prompt_tokens_details":{"cached_tokens":10,"cache_write_tokens":30}}}`, Usage{50, 10, 30, 3}},
	{"xAI reasoning", `{"usage":{"prompt_tokens":100,"completion_tokens":20,"total_tokens":420}}`, Usage{Input: 100, Output: 320}},
	{"gateway that leaves out the cache", `{"usage":{"prompt_tokens":4,"completion_tokens":3,"cache_read_input_tokens":900}}`, Usage{Input: 904, CacheRead: 900, Output: 3}},
	{"llama.cpp timings", stream(`{"choices":[],"timings":{"cache_n":160,"prompt_n":36,"predicted_n":18}}`), Usage{Input: 196, CacheRead: 160, Output: 18}},
	{"llama.cpp with both", `{"usage":{"prompt_tokens":196,"completion_tokens":18},"timings":{"cache_n":160,"prompt_n":36}}`, Usage{Input: 196, CacheRead: 160, Output: 18}},
	{"older llama.cpp", stream(`{"timings":{"prompt_n":36,"predicted_n":18}}`), Usage{Output: 18}},
	{"Messages", `{"type":"message","usage":{"input_tokens":500,"cache_read_input_tokens":90,"cache_creation_input_tokens":10,"output_tokens":8}}`, Usage{600, 90, 10, 8}},
	{"Messages in rounds", `{"usage":{"input_tokens":900,"output_tokens":8,"iterations":[{"input_tokens":400},{"input_tokens":500}]}}`, Usage{Input: 400, Output: 8}},
	{"Messages stream", messageStart + stream(`{"type":"message_delta","usage":{"output_tokens":40}}`), Usage{1000, 900, 95, 40}},
	{"Messages stream with server tools", messageStart + stream(`{"usage":{"input_tokens":9000,"output_tokens":40}}`), Usage{1000, 900, 95, 40}},
	{"Messages stream that is cut", messageStart + `data: {"usage":{"output_tokens":4`, Usage{1000, 900, 95, 1}},
	{"Messages gateway", stream(`{"message":{"usage":{"input_tokens":0}}}`, `{"usage":{"input_tokens":70,"output_tokens":4}}`), Usage{Input: 70, Output: 4}},
	{"Responses", `{"usage":{"input_tokens":289,"input_tokens_details":{"cached_tokens":128},"output_tokens":17}}`, Usage{Input: 289, CacheRead: 128, Output: 17}},
	{"Responses stream", created + stream(`{"response":{"usage":{"input_tokens":21,"output_tokens":5},"metadata":{`+fakeUsage+`}}}`), Usage{Input: 21, Output: 5}},
	{"in a tool's input", `{"content":[{"type":"tool_use","input":{` + fakeUsage + `}}]}`, Usage{}},
	{"in a tool's schema", stream(`{"response":{"tools":[{"parameters":{"message":{` + fakeUsage + `}}}]}}`), Usage{}},
	{"in a comment", ": {" + fakeUsage + "}\n\n", Usage{}},
	{"nonsense", `{"usage":{"prompt_tokens":-5,"completion_tokens":"many"}}`, Usage{}},
	{"too large", `{"usage":{"prompt_tokens":5,"note":"` + strings.Repeat("x", maxUsage) + `"}}`, Usage{}},
}

// watch reads resp through Watch, checking its bytes and that done is called once.
func watch(tb testing.TB, resp *http.Response, body string) Usage {
	tb.Helper()
	var calls []Usage
	Watch(resp, func(u Usage) { calls = append(calls, u) })
	drain(tb, resp, body)
	if len(calls) != 1 {
		tb.Fatalf("done was called %d times", len(calls))
	}
	return calls[0]
}

func TestWatchReadsUsage(t *testing.T) {
	for _, tc := range usageCases {
		for _, size := range []int{1, 1 << 20} {
			if got := watch(t, response(200, "", chopped(tc.body, size)), tc.body); got != tc.want {
				t.Errorf("%s, %d bytes at a time: got %+v, want %+v", tc.name, size, got, tc.want)
			}
		}
	}
}

func TestWatchReadsLongAndCompressedReplies(t *testing.T) {
	long := strings.Repeat(`a \"line\" \\`, 200_000)
	for _, body := range []string{completion, strings.Replace(completion, "Hello", long, 1), strings.Replace(textChunk, "Hello", long, 1) + lastChunk} {
		if got := watch(t, response(200, "", strings.NewReader(body)), body); got != chatUsage {
			t.Errorf("%d bytes: got %+v", len(body), got)
		}
		for _, encoding := range encodings {
			encoded, _ := compress(t, encoding, body)
			resp := response(200, "", chopped(encoded, 13))
			resp.Header.Set("Content-Encoding", encoding)
			if got := watch(t, resp, encoded); got != chatUsage {
				t.Errorf("%d bytes in %s: got %+v", len(body), encoding, got)
			}
		}
	}
}

func TestDoneComesBeforeTheEndIsSeen(t *testing.T) {
	resp := response(200, jsonType, strings.NewReader(completion))
	var got Usage
	Watch(resp, func(u Usage) { got = u })
	if _, err := io.Copy(io.Discard, resp.Body); err != nil || got != chatUsage {
		t.Errorf("before Close: %+v, %v", got, err)
	}
}

func TestCloseDuringReadReportsOnce(t *testing.T) {
	encoded, flushed := compress(t, "gzip", messageStart)
	r, w := io.Pipe()
	resp := response(200, sseType, r)
	resp.Header.Set("Content-Encoding", "gzip")
	calls := make(chan Usage, 2)
	Watch(resp, func(u Usage) { calls <- u })
	readErr := make(chan error)
	go func() {
		_, err := io.Copy(io.Discard, resp.Body)
		readErr <- err
	}()
	for _, part := range []string{encoded[:flushed], ""} { // The empty write returns once the first has been seen.
		if _, err := io.WriteString(w, part); err != nil {
			t.Fatal(err)
		}
	}
	if err := resp.Body.Close(); err != nil {
		t.Fatal(err)
	}
	if err := <-readErr; err == nil {
		t.Error("a closed body ended cleanly")
	}
	if got := <-calls; got.Input != 1000 || len(calls) != 0 {
		t.Errorf("got %+v and %d more calls", got, len(calls))
	}
}

func FuzzOutputIsNotUsage(f *testing.F) {
	f.Add(`"},`+fakeUsage+`,"x":{"`, uint8(0))
	f.Add(`\`, uint8(1))
	f.Add("\n\ndata: {"+fakeUsage+"}\n\n", uint8(40))
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		quoted, _ := jsontext.AppendQuote(nil, text) // Invalid UTF-8 is replaced.
		output := `"choices":[{"delta":{"content":` + string(quoted) + `}}]`
		const usage = `"usage":{"prompt_tokens":12}`
		for _, body := range []string{"{" + output + "," + usage + "}", "{" + usage + "," + output + "}", stream("{"+usage+"}", "{"+output+"}")} {
			if got := watch(t, response(200, "", chopped(body, int(size)+1)), body); got != (Usage{Input: 12}) {
				t.Errorf("%s: got %+v", body, got)
			}
		}
	})
}
