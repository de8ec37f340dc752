//go:build conformance

package conformance

import (
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/pleat/pleat/internal/fake"
)

func sdkLoop(d fake.Dialect, pages int) *toolLoop {
	return &toolLoop{dialect: d, limit: 8000, pages: pages, read: func(page int) fake.ToolCall {
		return fake.ToolCall{Name: "read_page", Arguments: fmt.Sprintf(`{"page":%d}`, page)}
	}}
}

func TestSDKToolLoopsFold(t *testing.T) {
	for _, sdk := range []struct {
		script   string
		dialects []fake.Dialect
	}{
		{"python/openai_sdk.py", []fake.Dialect{fake.Chat, fake.Responses}},
		{"python/anthropic_sdk.py", []fake.Dialect{fake.Messages}},
		{"node/openai.js", []fake.Dialect{fake.Chat, fake.Responses}},
		{"node/anthropic.js", []fake.Dialect{fake.Messages}},
		{"node/vercel.js", fake.Dialects},
		{"node/langchain.js", []fake.Dialect{fake.Chat, fake.Responses}},
	} {
		for _, d := range sdk.dialects {
			t.Run(path.Base(sdk.script)+"/"+string(d), func(t *testing.T) {
				interpreter := path.Dir(sdk.script)
				loop := sdkLoop(d, 60)
				loop.check(t, run(t, nil, interpreter, sdk.script, loop.start(t), string(d)))
			})
		}
	}
}

func TestSDKThatHidesItsHistoryIsPassedThrough(t *testing.T) {
	loop := sdkLoop(fake.Responses, 3)
	output := run(t, nil, "node", "node/vercel.js", loop.start(t), string(fake.Responses), "stored")
	if !strings.Contains(output, lastWords) || !strings.Contains(output, "X-Pleat-Bypass: ") {
		t.Errorf("want the model's last words and a bypass header, got:\n%s", output)
	}
	if last := loop.provider.Last(); last == nil || !last.Stateful {
		t.Error("the SDK did not refer to items on the server")
	}
}
