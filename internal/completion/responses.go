package completion

import (
	"context"
	"strings"
)

func askResponses(ctx context.Context, c Call) (Answer, error) {
	request := struct {
		Model        string    `json:"model"`
		Instructions string    `json:"instructions"`
		Input        []message `json:"input"`
		MaxTokens    int       `json:"max_output_tokens"`
		Store        bool      `json:"store"`
	}{c.Model, c.System, []message{{"user", c.User}}, c.MaxTokens, false}
	var reply struct {
		Status string
		Output []struct {
			Type    string
			Content []struct{ Type, Text string }
		}
		Usage struct {
			Input  int `json:"input_tokens"`
			Output int `json:"output_tokens"`
		}
	}
	err := c.exchange(ctx, request, &reply)
	answer := Answer{InputTokens: reply.Usage.Input, OutputTokens: reply.Usage.Output}
	for _, item := range reply.Output {
		if strings.HasSuffix(item.Type, "_call") {
			return answer, errToolCall
		}
		for _, part := range item.Content {
			if part.Type == "output_text" {
				answer.Text += part.Text
			}
		}
	}
	if reply.Status != "" && reply.Status != "completed" {
		return answer, errCutOff
	}
	return answer, err
}
