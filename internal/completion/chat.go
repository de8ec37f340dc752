package completion

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	openai "github.com/sashabaranov/go-openai"
)

func askChat(ctx context.Context, c Call) (Answer, error) {
	request := openai.ChatCompletionRequest{Model: c.Model, Messages: []openai.ChatCompletionMessage{
		{Role: openai.ChatMessageRoleSystem, Content: c.System},
		{Role: openai.ChatMessageRoleUser, Content: c.User},
	}}
	capped := request
	capped.MaxTokens = c.MaxTokens //nolint:staticcheck // many compatible servers know no other cap
	// The library goes by how a name starts, and would refuse max_tokens for any model called o3-something.
	if c.CompletionTokens || openai.NewReasoningValidator().Validate(capped) != nil {
		request.MaxCompletionTokens = c.MaxTokens
	} else {
		request = capped
	}
	sender := &chatSender{Call: c}
	config := openai.DefaultConfig("")
	config.BaseURL, config.HTTPClient = "", sender
	reply, err := openai.NewClientWithConfig(config).CreateChatCompletion(ctx, request)
	answer := Answer{InputTokens: reply.Usage.PromptTokens, OutputTokens: reply.Usage.CompletionTokens}
	switch {
	case err != nil && !sender.answered:
		return answer, err
	case err != nil || len(reply.Choices) == 0:
		return answer, errShape
	}
	choice := reply.Choices[0]
	switch {
	case len(choice.Message.ToolCalls) > 0 || choice.Message.FunctionCall != nil:
		return answer, errToolCall
	case strings.Contains(string(choice.FinishReason), "length") || choice.FinishReason == openai.FinishReasonContentFilter || choice.FinishReason == "error":
		return answer, errCutOff
	}
	answer.Text = choice.Message.Content
	for _, part := range choice.Message.MultiContent {
		answer.Text += part.Text
	}
	return answer, nil
}

// A chatSender gives the client library the call's own URL, headers and transport.
type chatSender struct {
	Call
	answered bool
}

func (s *chatSender) Do(req *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(req.Body)
	if err != nil {
		return nil, err
	}
	if body, err = s.post(req.Context(), body); err != nil {
		return nil, err
	}
	s.answered = true
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(bytes.NewReader(body))}, nil
}
