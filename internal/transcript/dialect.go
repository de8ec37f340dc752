package transcript

import (
	"slices"
	"strings"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/models"
)

// dialect goes by the first thing that only one dialect has. Plain text reads
// the same in all of them.
func (c *conversation) dialect() history.Dialect {
	if c.body != nil && !c.fields.has(history.Chat.ListKey()) {
		return history.Responses
	}
	if c.fields.has("system") || c.fields.has("anthropic_version") {
		return history.Messages
	}
	for _, tool := range decoded[[]object](c.fields["tools"]) {
		switch {
		case tool.has("input_schema"):
			return history.Messages
		case tool.has("function"):
			return history.Chat
		}
	}
	hasSystem := false
	for _, raw := range c.messages {
		message := objectIn(raw)
		if d := dialectOf(message); d != "" && (d != history.Responses || c.body == nil) {
			return d
		}
		hasSystem = hasSystem || slices.Contains([]string{"system", "developer"}, message.text("role"))
	}
	if !hasSystem && c.fields.has("max_tokens") && models.Maker(c.fields.text("model")) == models.Anthropic {
		return history.Messages
	}
	return history.Chat
}

// dialectOf returns the only dialect that has such a message, or "".
func dialectOf(message object) history.Dialect {
	switch role := message.text("role"); {
	case isItem(message.text("type")):
		return history.Responses
	case role == "tool" || role == "function" || message.has("tool_calls") || message.has("function_call"):
		return history.Chat
	}
	for _, part := range decoded[[]object](message["content"]) {
		switch part.text("type") {
		case "input_text", "output_text", "input_image", "input_file":
			return history.Responses
		case "image_url", "input_audio", "file":
			return history.Chat
		case "tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document":
			return history.Messages
		}
	}
	return ""
}

// isItem reports whether kind is the type of a Responses item that has no role.
func isItem(kind string) bool {
	return kind == "reasoning" || kind == "compaction" || strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_call_output")
}
