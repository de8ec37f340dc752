package proxy_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/sashabaranov/go-openai"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

// An SDK gets Pleat in process through its HTTP client.
func ExampleProxy_RoundTripper() {
	provider := httptest.NewServer(http.HandlerFunc(smallModel))
	defer provider.Close()

	config, err := policy.Load("", policy.Options{Limit: 4000})
	if err != nil {
		log.Fatal(err)
	}
	pleat, err := proxy.New(proxy.Options{Config: config})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = pleat.Close() }()

	sdk := openai.DefaultConfig("sk-example")
	sdk.BaseURL = provider.URL + "/v1"
	fmt.Println("without Pleat:", askAfterLongChat(sdk))

	sdk.HTTPClient = &http.Client{Transport: pleat.RoundTripper(http.DefaultTransport)}
	fmt.Println("with Pleat:", askAfterLongChat(sdk))
	// Output:
	// without Pleat: refused
	// with Pleat: Hello.
}

// A gateway or a model server gets Pleat by wrapping its handler. Summary calls
// go to the wrapped handler too, with the caller's credential.
func ExampleProxy_Wrap() {
	config, err := policy.Parse("pleat.yaml", []byte(`
policies:
  default:
    limit: 4000
    steps: [prune_tool_results, summarize]
`), policy.Options{})
	if err != nil {
		log.Fatal(err)
	}
	pleat, err := proxy.New(proxy.Options{Config: config})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = pleat.Close() }()

	server := httptest.NewServer(pleat.Wrap(http.HandlerFunc(smallModel)))
	defer server.Close()

	sdk := openai.DefaultConfig("sk-example")
	sdk.BaseURL = server.URL + "/v1"
	fmt.Println(askAfterLongChat(sdk))
	// Output: Hello.
}

// Hooks are plain functions, called around the folds of every policy.
func ExampleNew_hooks() {
	provider := httptest.NewServer(http.HandlerFunc(smallModel))
	defer provider.Close()

	config, err := policy.Load("", policy.Options{Upstream: provider.URL, Limit: 4000})
	if err != nil {
		log.Fatal(err)
	}
	pleat, err := proxy.New(proxy.Options{Config: config, Hooks: compaction.Hooks{
		PreCompact: func(_ context.Context, p compaction.Proposal) (compaction.Advice, error) {
			fmt.Println("before:", p.Trigger, p.Model)
			return compaction.Advice{Instructions: "Keep order numbers.", Checkpoint: "snapshot-1"}, nil
		},
		PostCompact: func(_ context.Context, e compaction.Event) error {
			fmt.Println("after:", e.Result, e.Steps, e.Checkpoint)
			return nil
		},
	}})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = pleat.Close() }()

	server := httptest.NewServer(pleat)
	defer server.Close()

	sdk := openai.DefaultConfig("sk-example")
	sdk.BaseURL = server.URL + "/v1"
	askAfterLongChat(sdk)
	pleat.Wait() // The reply does not wait for PostCompact.
	// Output:
	// before: auto my-model
	// after: success [summarize] snapshot-1
}

// smallModel stands in for a provider that takes requests of up to 32 KiB.
func smallModel(w http.ResponseWriter, r *http.Request) {
	if _, err := io.Copy(io.Discard, http.MaxBytesReader(w, r.Body, 32<<10)); err != nil {
		http.Error(w, "too large", http.StatusBadRequest)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, `{"choices": [{"message": {"role": "assistant", "content": "Hello."}, "finish_reason": "stop"}]}`)
}

// askAfterLongChat sends a history of about 10,000 tokens and returns the answer.
func askAfterLongChat(sdk openai.ClientConfig) string {
	request := openai.ChatCompletionRequest{Model: "my-model"}
	for i := range 41 {
		request.Messages = append(request.Messages, openai.ChatCompletionMessage{
			Role:    []string{"user", "assistant"}[i%2],
			Content: strings.Repeat("And so it went on. ", 45),
		})
	}
	reply, err := openai.NewClientWithConfig(sdk).CreateChatCompletion(context.Background(), request)
	if err != nil {
		return "refused"
	}
	return reply.Choices[0].Message.Content
}
