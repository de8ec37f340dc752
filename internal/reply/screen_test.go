package reply

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/pleat/pleat/internal/refusal"
)

var (
	overflow = refusal.Refusal{Kind: refusal.Length, Window: 8192, Input: 9000}
	noFigure = refusal.Refusal{Kind: refusal.Length}
)

const created = "event: response.created\n" + `data: {"type":"response.created","response":{"error":null,"output":[]}}` + "\n\n"

var screenCases = []struct {
	name        string
	status      int
	contentType string
	body        string
	want        refusal.Refusal
}{
	{"error status", 400, jsonType, tooLong, overflow},
	{"other error", 429, jsonType, `{"error":{"message":"Rate limit reached"}}`, refusal.Refusal{}},
	{"error with a long tail", 500, "text/html", "The prompt is too long" + strings.Repeat(" ", 2*maxError), noFigure},
	{"empty error", 400, jsonType, "", refusal.Refusal{}},
	{"ordinary reply", 200, jsonType, completion, refusal.Refusal{}},
	{"long reply", 200, jsonType, strings.Replace(completion, "Hello", strings.Repeat("prompt is too long ", 1000), 1), refusal.Refusal{}},
	{"error envelope", 200, jsonType, tooLong, overflow},
	{"envelope after keep-alives", 200, jsonType, "\n   \n\n   \n" + tooLong, overflow},
	{"envelope labelled as a stream", 200, sseType, tooLong, overflow},
	{"ordinary stream", 200, sseType, roleChunk + textChunk + lastChunk, refusal.Refusal{}},
	{"first event", 200, sseType, stream(tooLong), overflow},
	{"stream without a type", 200, "", created + stream(tooLong), overflow},
	{"after comments and empty chunks", 200, sseType, ": wait\n\n" + stream(`{"choices":[]}`) + roleChunk + stream(tooLong), overflow},
	{"after unnamed opening events", 200, sseType, stream(`{"type":"message_start","message":{}}`, `{"type":"ping"}`, tooLong), overflow},
	{"in an empty chunk", 200, sseType, stream(`{"choices":[{"delta":{"content":""}}],` + tooLong[1:]), overflow},
	{"error line", 200, sseType, `error: {"message":"the request exceeds the available context size"}` + "\n\n", noFigure},
	{"error event in plain text", 200, sseType, created + "event: error\ndata: prompt is too long\n\n", noFigure},
	{"failed response", 200, sseType, created + "event: response.failed\n" + stream(`{"response":`+tooLong+`}`), overflow},
	{"after a long opening", 200, sseType, strings.Replace(created, "null", `null,"instructions":"`+strings.Repeat("x", 100<<10)+`"`, 1) + stream(tooLong), overflow},
	{"CRLF", 200, sseType, strings.ReplaceAll(created+stream(tooLong), "\n", "\r\n"), overflow},
	{"data over several lines", 200, sseType, "data: {\ndata: " + tooLong[1:] + "\n\n", overflow},
	{"no final newline", 200, sseType, "data:" + tooLong, overflow},
	{"signature", 200, sseType, "event: error\n" + stream(`{"error":{"message":"Invalid signature in thinking block"}}`), refusal.Refusal{Kind: refusal.Signature}},
	{"after output", 200, sseType, textChunk + stream(tooLong), refusal.Refusal{}},
	{"after reasoning", 200, sseType, stream(`{"choices":[{"delta":{"reasoning_content":"Hm"}}]}`, tooLong), refusal.Refusal{}},
	{"output that sounds like one", 200, sseType, stream(`{"choices":[{"delta":{"content":"error: prompt is too long"}}]}`), refusal.Refusal{}},
}

func TestScreenRecognisesAndReplays(t *testing.T) {
	for _, tc := range screenCases {
		t.Run(tc.name, func(t *testing.T) {
			resp := response(tc.status, tc.contentType, iotest.DataErrReader(strings.NewReader(tc.body)))
			if got := Screen(resp); got != tc.want {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
			drain(t, resp, tc.body)
		})
	}
}

func TestScreenLooksInsideCompressedReplies(t *testing.T) {
	for _, encoding := range encodings {
		for status, body := range map[int]string{400: tooLong, 200: created + stream(tooLong)} {
			encoded, _ := compress(t, encoding, body)
			resp := response(status, sseType, chopped(encoded, 7))
			resp.Header.Set("Content-Encoding", encoding)
			if got := Screen(resp); got != overflow {
				t.Errorf("%s, status %d: got %+v", encoding, status, got)
			}
			drain(t, resp, encoded)
		}
	}
}

func TestUndecodableRepliesPass(t *testing.T) {
	for _, encoding := range append([]string{"compress"}, encodings...) {
		resp := response(400, jsonType, strings.NewReader(tooLong))
		resp.Header.Set("Content-Encoding", encoding)
		if got := Screen(resp); got.Kind != refusal.None {
			t.Errorf("%s: got %+v", encoding, got)
		}
		if got := watch(t, resp, tooLong); got != (Usage{}) {
			t.Errorf("%s: got %+v", encoding, got)
		}
	}
}

func TestScreenHoldsABoundedAmount(t *testing.T) {
	body := strings.Repeat(": wait\n\n", maxHeld) + stream(tooLong)
	src := strings.NewReader(body)
	resp := response(200, sseType, src)
	if got := Screen(resp); got.Kind != refusal.None {
		t.Errorf("got %+v", got)
	}
	if held := len(body) - src.Len(); held > 2*maxHeld {
		t.Errorf("held %d bytes", held)
	}
	drain(t, resp, body)
}

// stalling returns a reply that sends start, and rest after a minute.
func stalling(status int, contentType, start, rest string) *http.Response {
	r, w := io.Pipe()
	go func() {
		_, _ = io.WriteString(w, start) // A failed write shows in what is read.
		time.Sleep(time.Minute)
		_, _ = io.WriteString(w, rest)
		_ = w.Close()
	}()
	return response(status, contentType, r)
}

func TestScreenHoldsOnlyOpeningEvents(t *testing.T) {
	for _, tc := range []struct {
		name, contentType, start string
		status                   int
		held                     time.Duration
	}{
		{"text", sseType, roleChunk + textChunk, 200, 0},
		{"tool call", sseType, stream(`{"choices":[{"delta":{"tool_calls":[{"index":0}]}}]}`), 200, 0},
		{"unknown event", sseType, created + "event: response.output_item.added\n" + stream(`{}`), 200, 0},
		{"end of the stream", sseType, stream("[DONE]"), 200, 0},
		{"audio", "audio/mpeg", "ID3", 200, 0},
		{"opening events", sseType, created + roleChunk, 200, maxHold},
		{"half an event", sseType, "data: {", 200, maxHold},
		{"nothing", sseType, "", 200, maxHold},
		{"keep-alives before JSON", jsonType, "\n", 200, maxHold},
		{"stalled error", jsonType, `{"error":`, 500, maxHold},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				resp, began := stalling(tc.status, tc.contentType, tc.start, "rest"), time.Now()
				Screen(resp)
				if _, err := io.ReadFull(resp.Body, make([]byte, len(tc.start))); err != nil {
					t.Fatal(err)
				}
				if held := time.Since(began); held != tc.held {
					t.Errorf("held for %v, want %v", held, tc.held)
				}
				drain(t, resp, "rest")
			})
		})
	}
}

func TestScreenReleasesCompressedOutputAtOnce(t *testing.T) {
	for _, encoding := range encodings {
		synctest.Test(t, func(t *testing.T) {
			encoded, flushed := compress(t, encoding, roleChunk+textChunk)
			resp, began := stalling(200, sseType, encoded[:flushed], encoded[flushed:]), time.Now()
			resp.Header.Set("Content-Encoding", encoding)
			Screen(resp)
			if held := time.Since(began); held != 0 {
				t.Errorf("%s: held for %v", encoding, held)
			}
			drain(t, resp, encoded)
		})
	}
}

func TestPingsDoNotExtendTheHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, w := io.Pipe()
		go func() {
			for range 20 {
				_, _ = io.WriteString(w, ": ping\n\n") // A failed write shows in what is read.
				time.Sleep(300 * time.Millisecond)
			}
			_ = w.Close()
		}()
		resp, began := response(200, sseType, r), time.Now()
		Screen(resp)
		if held := time.Since(began); held != maxHold {
			t.Errorf("held for %v", held)
		}
		drain(t, resp, strings.Repeat(": ping\n\n", 20))
	})
}

func TestCutReplyLooksCut(t *testing.T) {
	for _, start := range []string{"", created, roleChunk + textChunk, completion[:40]} {
		resp := response(200, sseType, io.MultiReader(strings.NewReader(start), iotest.ErrReader(io.ErrUnexpectedEOF)))
		Screen(resp)
		calls := 0
		Watch(resp, func(Usage) { calls++ })
		got, err := io.ReadAll(resp.Body)
		if string(got) != start || !errors.Is(err, io.ErrUnexpectedEOF) || calls != 1 {
			t.Errorf("got %q, %v and %d calls; want %q, the read error and one call", got, err, calls, start)
		}
	}
}

func TestClosingAStalledReplyEndsTheRequest(t *testing.T) {
	ended := make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", sseType)
		_ = http.NewResponseController(w).Flush() // The client's request fails if this does.
		<-r.Context().Done()
		close(ended)
	}))
	defer server.Close()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	if err != nil {
		t.Fatal(err)
	}
	resp, err := server.Client().Do(req)
	if err != nil {
		t.Fatal(err)
	}
	held := hold(resp.Body, true)
	held.deadline.Reset(time.Millisecond)
	if _, err := (*lookahead)(held).Read(make([]byte, 1)); !errors.Is(err, errHeldEnough) {
		t.Fatalf("look ahead: %v", err)
	}
	held.release()
	if err := held.Close(); err != nil {
		t.Fatal(err)
	}
	<-ended
	if _, err := io.ReadAll(held); err == nil {
		t.Error("a closed body ended cleanly")
	}
}
