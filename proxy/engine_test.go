package proxy_test

import (
	"bytes"
	"net/http"
	"path/filepath"
	"testing"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/internal/telemetry"
	"github.com/pleat/pleat/proxy"
)

func TestAReplicaSeesAManualFoldOfAShortHistoryAtOnce(t *testing.T) {
	provider := &fake.Provider{}
	store := filepath.Join(t.TempDir(), "pleat.db")
	first := newRig(t, provider, 100_000, "", storeAt(store))
	second := first.replica()

	c := opening("Start.")
	smallTalk(c, 3)
	second.send(fake.Chat, c) // it now believes that this tenant has no manual folds
	now := first.client(fake.Chat)
	now.Header = http.Header{"X-Pleat-Compact": {"now"}}
	_, folded, err := now.Send(t.Context(), c)
	if err != nil {
		t.Fatal(err)
	}
	if _, header := second.send(fake.Chat, c); header.Get("X-Pleat-Boundary") == "" || header.Get("X-Pleat-Boundary") != folded.Get("X-Pleat-Boundary") {
		t.Errorf("the first replica answered %v, the second %v", folded, header)
	}
}

// panicOnFold stands for a bug in the middle of a fold.
type panicOnFold struct{}

func (panicOnFold) Request(*telemetry.Request) {}
func (panicOnFold) Fold(*telemetry.Fold)       { panic("bug") }
func (panicOnFold) StoreError(string)          {}

func TestARequestGoesUntouchedIfTheEnginePanics(t *testing.T) {
	provider := &fake.Provider{}
	r := newRig(t, provider, 2000, "", func(o *proxy.Options) { o.Observers = []telemetry.Observer{panicOnFold{}} })
	c := fake.ChatHistory(1, 4000)
	if _, header := r.send(fake.Chat, c); header.Get("X-Pleat-Bypass") != "internal_error" || !bytes.Equal(provider.Last().Body, c.Body(fake.Chat)) {
		t.Error(header)
	}
}
