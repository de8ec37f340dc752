package main

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/pleat/pleat/examples/internal/exampletest"
	"github.com/pleat/pleat/internal/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestUsersWordsOutliveSeveralFolds(t *testing.T) {
	for _, dialect := range fake.Dialects {
		t.Run(string(dialect), func(t *testing.T) {
			var folds atomic.Int32
			provider := &fake.Provider{Window: exampletest.Limit, Alternate: true}
			pleat := exampletest.Start(t, provider, "http://127.0.0.1:9101", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				folds.Add(1)
				compact(w, r)
			}))
			client := fake.Client{URL: exampletest.Serve(t, pleat), Dialect: dialect}
			conv := fake.AgentHistory(1, 2*exampletest.Limit)
			for turn := range conv.Turns() {
				exampletest.Send(t, client, turn)
				pleat.Wait()
			}

			last := provider.Last()
			if n := strings.Count(string(last.Body), heading); n != 1 || folds.Load() < 2 {
				t.Errorf("%d headings after %d folds", n, folds.Load())
			}
			for _, m := range conv.Messages {
				if m.Role == fake.RoleUser && !last.Contains(m.Text) {
					t.Errorf("lost %q", m.Text)
				}
			}
		})
	}
}
