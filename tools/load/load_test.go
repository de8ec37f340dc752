package main

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestScenariosRunSmall keeps the program in step with the binary's flags, logs and metrics.
func TestScenariosRunSmall(t *testing.T) {
	if runtime.GOOS != "linux" || testing.Short() {
		t.Skip("needs Linux, and builds pleat")
	}
	r, err := newRig(t.Context(), "")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(r.dir) })
	run := func(t *testing.T, scenario func(context.Context, *rig) error) error {
		defer r.close()
		return scenario(t.Context(), r)
	}

	t.Run("memory passes under its cap", func(t *testing.T) {
		if err := run(t, (&memoryCmd{Requests: 2, Size: 1 << 18, Cap: 2 << 30}).Run); err != nil {
			t.Error(err)
		}
	})
	t.Run("memory fails over its cap", func(t *testing.T) {
		err := run(t, (&memoryCmd{Requests: 2, Size: 1 << 18, Cap: 1 << 20, Hold: time.Second}).Run)
		if err == nil || !strings.Contains(err.Error(), "pleat died") {
			t.Errorf("got %v", err)
		}
	})
	t.Run("crash tells a whole store from a damaged one", func(t *testing.T) {
		defer r.close()
		c := &crashRun{rig: r, flags: []string{"--upstream", r.serve(newProvider()), "--store", r.path(storeName), limitFlag}}
		if err := c.reopen(t.Context()); err != nil {
			t.Fatal(err)
		}
		if _, err := c.crash(t.Context(), 200*time.Millisecond); err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(c.inspect(t.Context()), c.reopen(t.Context())); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(r.path(storeName), []byte(strings.Repeat("damage", 1000)), 0o600); err != nil {
			t.Fatal(err)
		}
		if c.inspect(t.Context()) == nil {
			t.Error("a damaged store passed")
		}
	})
	t.Run("two replicas serve a conversation", func(t *testing.T) {
		if _, err := exec.LookPath("redis-server"); err != nil {
			t.Skip("needs redis-server")
		}
		stats, err := (&replicasCmd{Conversations: 1, Turns: 30, Seed: 1, Usage: true}).measure(t.Context(), r, 2)
		if err != nil || stats.Calls != 30 || stats.Summaries == 0 {
			t.Errorf("got %+v, %v", stats, err)
		}
	})
}
