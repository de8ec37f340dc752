package telemetry_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"go.uber.org/goleak"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/reply"
	"github.com/pleat/pleat/internal/telemetry"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// request returns an ordinary folded turn, after edits.
func request(edits ...func(*telemetry.Request)) *telemetry.Request {
	r := &telemetry.Request{
		Duration: 1500 * time.Millisecond, Route: "default", Dialect: history.Chat, Method: "POST", Path: "/v1/chat/completions",
		Model: "gpt-5", Status: 200, Conversation: "c1", TokensBefore: 9000, TokensAfter: 4000, Limit: 8000, Boundary: "b1", Reused: true,
		Usage: reply.Usage{Input: 4010, CacheRead: 3000, CacheWrite: 1000, Output: 50},
	}
	for _, edit := range edits {
		edit(r)
	}
	return r
}

func fold(result string) *telemetry.Fold {
	return &telemetry.Fold{Event: compaction.Event{
		ID: "b1", Result: result, Trigger: "auto", Route: "default", Model: "gpt-5", DurationMS: 2000,
		Steps: []string{"prune_tool_results", "summarize"}, TokensBefore: 9000, TokensAfter: 4000, MessagesBefore: 40, MessagesAfter: 9,
		Summary: "a private summary", Checkpoint: "a private reference", Usage: compaction.Usage{InputTokens: 5000, OutputTokens: 300},
		SummaryModel: "gpt-5-mini", Conversation: "c1",
	}}
}

func TestLogLinesHoldTheFiguresAndNoSummary(t *testing.T) {
	var out bytes.Buffer
	log := telemetry.NewLogger(zerolog.New(&out).Level(zerolog.InfoLevel))
	log.Request(request())
	log.Fold(fold(compaction.Success))
	log.StoreError("get")
	want := `{"level":"info","method":"POST","path":"/v1/chat/completions","status":200,"duration_ms":1500,"route":"default",` +
		`"dialect":"chat","model":"gpt-5","conversation":"c1","tokens_before":9000,"tokens_after":4000,"limit":8000,"boundary":"b1",` +
		`"input_tokens":4010,"cached_tokens":3000,"output_tokens":50,"message":"request"}` + "\n" +
		`{"level":"info","result":"success","trigger":"auto","duration_ms":2000,"route":"default","model":"gpt-5","conversation":"c1",` +
		`"boundary":"b1","steps":"prune_tool_results,summarize","tokens_before":9000,"tokens_after":4000,"messages_before":40,` +
		`"messages_after":9,"summary_model":"gpt-5-mini","summary_input_tokens":5000,"summary_output_tokens":300,"message":"fold"}` + "\n"
	if out.String() != want {
		t.Errorf("got\n%swant\n%s", &out, want)
	}
}

func TestTroubleIsLoggedAsAWarning(t *testing.T) {
	var out bytes.Buffer
	log := telemetry.NewLogger(zerolog.New(&out).Level(zerolog.WarnLevel))
	log.Request(request())
	log.Fold(fold(compaction.Success))
	if out.Len() > 0 {
		t.Fatalf("ordinary events were warnings:\n%s", &out)
	}
	log.Request(request(func(r *telemetry.Request) { r.Degraded = "summary failed" }))
	log.Request(request(func(r *telemetry.Request) { r.Error, r.Status = "body too large", 413 }))
	log.Request(request(func(r *telemetry.Request) { r.Status = 529 }))
	log.Fold(fold(compaction.Degraded))
	log.Fold(fold(compaction.Failed))
	if got := strings.Count(out.String(), `"level":"warn"`); got != 5 {
		t.Errorf("%d warnings, want 5:\n%s", got, &out)
	}
}

func TestClientTextCannotDriveOrFloodATerminal(t *testing.T) {
	text := "a\x1b[2J\r\nforged\u009b\u202e\x9b" + strings.Repeat("é", 1<<20)
	var out bytes.Buffer
	log := telemetry.NewLogger(zerolog.New(zerolog.ConsoleWriter{Out: &out, NoColor: true}))
	log.Request(request(func(r *telemetry.Request) { r.Method, r.Path, r.Model, r.Error = text, text, text, text }))
	f := fold(compaction.Success)
	f.Model, f.SummaryModel = text, text
	log.Fold(f)
	if got := out.String(); strings.Count(got, "\n") != 2 || strings.ContainsAny(got, "\x1b\r\u009b\u202e") || len(got) > 2500 {
		t.Errorf("want two short, plain lines; got %d bytes: %.3000q", len(got), got)
	}
}

func TestLabelIsShortAndPrintable(t *testing.T) {
	for in, want := range map[string]string{
		"通义 qwen/3:8b":                  "通义 qwen/3:8b",
		"a\nb\u202ec\xff":               "a�b�c�",
		"x" + strings.Repeat("é", 1000): "x" + strings.Repeat("é", 63) + "…",
	} {
		if got := telemetry.Label(in); got != want {
			t.Errorf("Label(%.20q) = %q, want %q", in, got, want)
		}
	}
}

func BenchmarkRequest(b *testing.B) {
	for name, o := range map[string]telemetry.Observer{"log": telemetry.NewLogger(zerolog.New(io.Discard)), "metrics": telemetry.NewMetrics()} {
		b.Run(name, func(b *testing.B) {
			r := request()
			b.ReportAllocs()
			for b.Loop() {
				o.Request(r)
			}
		})
	}
}
