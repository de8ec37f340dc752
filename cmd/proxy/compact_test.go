//go:build unix

package main

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pleat/pleat/internal/fake"
)

// startCompact folds the long history, with the fake client's key in the dialect's variable only.
func startCompact(t *testing.T, d fake.Dialect, flags ...string) *process {
	p := newProcess(t, append([]string{"compact", "-", "--dialect", string(d)}, flags...)...)
	p.cmd.Stdin = bytes.NewReader(longHistory().Body(d))
	if d == fake.Messages {
		return p.start("OPENAI_API_KEY=other", "ANTHROPIC_API_KEY=test-key")
	}
	return p.start("OPENAI_API_KEY=test-key", "ANTHROPIC_API_KEY=other")
}

func TestCompactThroughRunningProxy(t *testing.T) {
	t.Parallel()
	up := newUpstream(t)
	s := serve(t, "--upstream", up.url)
	for _, d := range fake.Dialects {
		first := len(up.Calls())
		result := startCompact(t, d, "--proxy", s.OpenAIURL, "--model", "cheap-model", "--instructions", "Keep order numbers.").wantExit(0)
		if call := up.Calls()[first]; call.Model != "cheap-model" || !call.Contains("Keep order numbers.") {
			t.Errorf("%s: the summary went to %q, or lacks the instructions", d, call.Model)
		}
		if id := s.send(d, longHistory()); id == "" || !strings.Contains(result, id) {
			t.Errorf("%s: the proxy used boundary %q, not that of %.200s", d, id, result)
		}
	}
}

func TestCompactLeavesBoundaryInSharedStore(t *testing.T) {
	// Alone, and with retries: on a busy machine the file may count as too slow.
	flags := []string{"--upstream", newUpstream(t).url, "--store", filepath.Join(t.TempDir(), "pleat.db")}
	s := serve(t, flags...)
	for range 10 {
		code, result := startCompact(t, fake.Chat, flags...).wait()
		id := s.send(fake.Chat, longHistory())
		if code == 0 && id != "" && strings.Contains(result, id) {
			return
		}
		t.Logf("exit code %d, boundary %q, output %.300s", code, id, result)
	}
	t.Error("the proxy never used the boundary")
}
