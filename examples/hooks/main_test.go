package main

import (
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pleat/pleat/examples/internal/exampletest"
	"github.com/pleat/pleat/internal/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestFoldedMessagesAreArchivedUnderTheCheckpoint(t *testing.T) {
	t.Setenv("HOOK_TOKEN", "token")
	for _, dialect := range fake.Dialects {
		t.Run(string(dialect), func(t *testing.T) {
			var logged strings.Builder
			h := hooks{dir: t.TempDir(), token: "token", log: log.New(&logged, "", 0)}
			provider := &fake.Provider{}
			pleat := exampletest.Start(t, provider, "http://127.0.0.1:9100", h.handler())
			conv := fake.ChatHistory(1, 2*exampletest.Limit)
			conv.Messages[1].Text = "An early answer."
			exampletest.Send(t, fake.Client{URL: exampletest.Serve(t, pleat), Dialect: dialect}, conv)
			pleat.Wait()

			if summary := provider.Calls()[0]; !summary.Contains("Keep every ticket number.") {
				t.Error("the summary model did not get the hook's instructions")
			}
			files, err := os.ReadDir(h.dir)
			if err != nil || len(files) != 1 {
				t.Fatalf("archives: %v, %v", files, err)
			}
			archive, err := os.ReadFile(filepath.Join(h.dir, files[0].Name()))
			if err != nil || !strings.Contains(string(archive), "An early answer.") {
				t.Errorf("the archive lacks a folded message: %v", err)
			}
			if line := logged.String(); !strings.Contains(line, `result="success"`) || !strings.Contains(line, files[0].Name()) {
				t.Errorf("logged %q", line)
			}
		})
	}
}

func TestCallWithoutTheTokenIsRefused(t *testing.T) {
	w := httptest.NewRecorder()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/before", strings.NewReader(`{"messages": []}`))
	hooks{dir: t.TempDir(), token: "token"}.handler().ServeHTTP(w, r)
	if w.Code != http.StatusUnauthorized {
		t.Errorf("status %d", w.Code)
	}
}
