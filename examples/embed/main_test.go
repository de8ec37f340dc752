package main

import (
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/pleat/pleat/examples/internal/exampletest"
	"github.com/pleat/pleat/internal/fake"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnlyTheCurrentTaskIsKept(t *testing.T) {
	conv := &fake.Conversation{Tools: []fake.Tool{{Name: "read"}}}
	for task := range 10 {
		if task > 0 {
			conv.Add(fake.Assistant("Done."))
		}
		conv.Add(fake.User(fmt.Sprintf("Do task %d.", task)))
		for step := range 2 {
			id := fmt.Sprintf("call_%d_%d", task, step)
			conv.Add(fake.Assistant("", fake.ToolCall{ID: id, Name: "read", Arguments: "{}"}),
				fake.Result(id, "output of "+id+strings.Repeat(" word", 1000)))
		}
	}
	for _, dialect := range fake.Dialects {
		t.Run(string(dialect), func(t *testing.T) {
			provider := &fake.Provider{Alternate: true}
			pleat, err := newProxy(exampletest.Serve(t, provider))
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = pleat.Close() }()
			exampletest.Send(t, fake.Client{URL: exampletest.Serve(t, pleat), Dialect: dialect}, conv)
			for text, want := range map[string]bool{"Do task 9.": true, "output of call_9_0": true, "output of call_8_1": false} {
				if got := provider.Last().Contains(text); got != want {
					t.Errorf("the provider got %q: %t", text, got)
				}
			}
		})
	}
}
