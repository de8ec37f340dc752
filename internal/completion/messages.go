package completion

import "context"

func askMessages(ctx context.Context, c Call) (Answer, error) {
	request := struct {
		Model     string    `json:"model"`
		MaxTokens int       `json:"max_tokens"`
		System    string    `json:"system"`
		Messages  []message `json:"messages"`
	}{c.Model, c.MaxTokens, c.System, []message{{"user", c.User}}}
	var reply struct {
		Content    []struct{ Type, Text string }
		StopReason string `json:"stop_reason"`
		Usage      struct {
			Input      int `json:"input_tokens"`
			CacheRead  int `json:"cache_read_input_tokens"`
			CacheWrite int `json:"cache_creation_input_tokens"`
			Output     int `json:"output_tokens"`
		}
	}
	err := c.exchange(ctx, request, &reply)
	answer := Answer{InputTokens: reply.Usage.Input + reply.Usage.CacheRead + reply.Usage.CacheWrite, OutputTokens: reply.Usage.Output}
	for _, block := range reply.Content {
		switch block.Type {
		case "text":
			answer.Text += block.Text
		case "tool_use":
			return answer, errToolCall
		}
	}
	if reply.StopReason != "" && reply.StopReason != "end_turn" && reply.StopReason != "stop_sequence" {
		return answer, errCutOff
	}
	return answer, err
}
