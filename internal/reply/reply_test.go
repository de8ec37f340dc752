package reply

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	jsonType = "application/json"
	sseType  = "text/event-stream; charset=utf-8"

	roleChunk = `data: {"id":"c1","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"role":"assistant","content":"","refusal":null},"finish_reason":null}],"usage":null}` + "\n\n"
	textChunk = `data: {"id":"c1","object":"chat.completion.chunk","choices":[{"index":0,"delta":{"content":"Hello"},"finish_reason":null}],"usage":null}` + "\n\n"
	lastChunk = `data: {"id":"c1","choices":[],"usage":{"prompt_tokens":120,"completion_tokens":7,"total_tokens":127,"prompt_tokens_details":{"cached_tokens":64}}}` + "\n\ndata: [DONE]\n\n"

	completion = `{"id":"c1","object":"chat.completion","model":"m","choices":[{"index":0,"message":{"role":"assistant","content":"Hello."},"finish_reason":"stop"}],` +
		`"usage":{"prompt_tokens":120,"completion_tokens":7,"total_tokens":127,"prompt_tokens_details":{"cached_tokens":64}}}`
	tooLong = `{"error":{"message":"prompt is too long: 9000 tokens > 8192 maximum"}}`
)

var (
	chatUsage = Usage{Input: 120, CacheRead: 64, Output: 7}
	encodings = []string{"gzip", "deflate", "br", "zstd"}
)

func response(status int, contentType string, body io.Reader) *http.Response {
	closer, ok := body.(io.ReadCloser)
	if !ok {
		closer = io.NopCloser(body)
	}
	return &http.Response{StatusCode: status, ContentLength: -1, Header: http.Header{"Content-Type": {contentType}}, Body: closer}
}

// stream frames each item as the data of an event.
func stream(data ...string) string {
	return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n"
}

// A choppedReader returns at most size bytes at a time.
type choppedReader struct {
	r    io.Reader
	size int
}

func chopped(body string, size int) io.Reader { return choppedReader{strings.NewReader(body), size} }

func (c choppedReader) Read(p []byte) (int, error) { return c.r.Read(p[:min(len(p), c.size)]) }

type compressor interface {
	io.WriteCloser
	Flush() error
}

func newCompressor(tb testing.TB, encoding string, w io.Writer) compressor {
	tb.Helper()
	switch encoding {
	case "gzip":
		return gzip.NewWriter(w)
	case "deflate":
		return zlib.NewWriter(w)
	case "br":
		return brotli.NewWriter(w)
	}
	z, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1))
	if err != nil {
		tb.Fatal(err)
	}
	return z
}

// compress returns body encoded, and how much of that a flush after body had written.
func compress(tb testing.TB, encoding, body string) (encoded string, flushed int) {
	tb.Helper()
	var buf bytes.Buffer
	z := newCompressor(tb, encoding, &buf)
	if _, err := io.WriteString(z, body); err != nil {
		tb.Fatal(err)
	}
	if err := z.Flush(); err != nil {
		tb.Fatal(err)
	}
	flushed = buf.Len()
	if err := z.Close(); err != nil {
		tb.Fatal(err)
	}
	return buf.String(), flushed
}

// drain checks that the body yields exactly want, and closes it.
func drain(tb testing.TB, resp *http.Response, want string) {
	tb.Helper()
	got, err := io.ReadAll(resp.Body)
	if err != nil || string(got) != want {
		tb.Errorf("body = %.200q (%d bytes), %v; want %.200q (%d bytes)", got, len(got), err, want, len(want))
	}
	if err := resp.Body.Close(); err != nil {
		tb.Error(err)
	}
}

func FuzzChunkingChangesNothing(f *testing.F) {
	for _, tc := range screenCases {
		f.Add(tc.body, uint8(2))
	}
	for _, tc := range usageCases {
		f.Add(tc.body, uint8(6))
	}
	f.Fuzz(func(t *testing.T, body string, size uint8) {
		whole, parts := response(200, sseType, strings.NewReader(body)), response(200, sseType, chopped(body, int(size)+1))
		if want, got := Screen(whole), Screen(parts); got != want {
			t.Errorf("refusal = %+v in parts, %+v whole", got, want)
		}
		drain(t, whole, body)
		drain(t, parts, body)

		want := watch(t, response(200, sseType, strings.NewReader(body)), body)
		if got := watch(t, response(200, sseType, chopped(body, int(size)+1)), body); got != want {
			t.Errorf("usage = %+v in parts, %+v whole", got, want)
		}
	})
}

func BenchmarkReply(b *testing.B) {
	zipped, _ := compress(b, "gzip", completion)
	for _, bc := range []struct{ name, contentType, encoding, body string }{
		{"small JSON", jsonType, "", completion},
		{"small gzip JSON", jsonType, "gzip", zipped},
		{"1 MB JSON", jsonType, "", strings.Replace(completion, "Hello.", strings.Repeat(`He said \"hello\" and left the room, as people do.\n`, 20000), 1)},
		{"3 events", sseType, "", roleChunk + textChunk + lastChunk},
		{"1000 events", sseType, "", roleChunk + strings.Repeat(textChunk, 998) + lastChunk},
	} {
		for _, step := range []struct {
			name  string
			apply func(*http.Response)
		}{
			{"Screen", func(resp *http.Response) { Screen(resp) }},
			{"Watch", func(resp *http.Response) { Watch(resp, func(Usage) {}) }},
		} {
			b.Run(step.name+"/"+bc.name, func(b *testing.B) {
				body := strings.NewReader("")
				resp := response(200, bc.contentType, body)
				resp.Header.Set("Content-Encoding", bc.encoding)
				src := resp.Body
				b.ReportAllocs()
				for b.Loop() {
					body.Reset(bc.body)
					resp.Body = src
					step.apply(resp)
					if _, err := io.Copy(io.Discard, resp.Body); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
