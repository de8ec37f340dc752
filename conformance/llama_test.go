//go:build conformance

package conformance

import (
	"errors"
	"net"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/pleat/pleat/internal/fake"
)

const llamaContext = 2048

func startLlama(t *testing.T) string {
	t.Helper()
	model := filepath.Join(t.TempDir(), "tiny.gguf")
	run(t, nil, "python", "python/tiny_model.py", model)
	addr := freeAddrs(t, 1)[0]
	host, port, _ := net.SplitHostPort(addr)
	// More than one thread, in the server or in its BLAS, makes it crawl on a busy machine.
	startServer(t, "http://"+addr+"/health", "env", "OMP_NUM_THREADS=1", "MKL_NUM_THREADS=1",
		"llama-server", "--model", model, "--host", host, "--port", port,
		"--ctx-size", strconv.Itoa(llamaContext), "--parallel", "1", "--threads", "1", "--offline")
	return "http://" + addr
}

func chatClient(url string) fake.Client {
	return fake.Client{URL: url, Dialect: fake.Chat, HTTP: &http.Client{Timeout: clientTimeout}}
}

// Pleat is told neither the window nor that this tokenizer counts far more than o200k.
func TestLlamaServerTakesTenTimesItsContext(t *testing.T) {
	llama := startLlama(t)
	conv := fake.ChatHistory(1, 10*llamaContext)
	conv.Model, conv.MaxTokens = "tiny", 16

	_, _, err := chatClient(llama).Send(t.Context(), conv)
	if e, ok := errors.AsType[*fake.StatusError](err); !ok || !strings.Contains(e.Body, "context size") {
		t.Fatalf("without Pleat: %v, want a refusal for length", err)
	}

	t.Run("turn by turn", func(t *testing.T) {
		client := chatClient(startPleat(t, llama+"/v1"))
		turns, boundaries := 0, map[string]bool{}
		for turn := range conv.Turns() {
			turns++
			turn.Stream = turns%2 == 0
			reply, header, err := client.Send(t.Context(), turn)
			if err != nil || reply.Text == "" {
				t.Fatalf("turn %d: reply %q, error %v", turns, reply.Text, err)
			}
			if id := header.Get("X-Pleat-Boundary"); id != "" {
				boundaries[id] = true
			}
		}
		if len(boundaries) < 2 {
			t.Errorf("%d folds were reported, want at least 2", len(boundaries))
		}
		t.Logf("%d turns, %d folds", turns, len(boundaries))
	})

	t.Run("all at once", func(t *testing.T) {
		client := chatClient(startPleat(t, llama+"/v1"))
		if reply, _, err := client.Send(t.Context(), conv); err != nil || reply.Text == "" {
			t.Errorf("reply %q, error %v", reply.Text, err)
		}
	})
}
