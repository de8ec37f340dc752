package discovery

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
)

// A card is an entry in a list of models, with each server's field for the size.
type card struct {
	ID      string   `json:"id"`
	Aliases []string `json:"aliases"`
	Owner   string   `json:"owned_by"`
	Parent  string   `json:"parent"` // of a LoRA adapter

	Type           string `json:"type"`
	DisplayName    string `json:"display_name"`
	MaxInputTokens int    `json:"max_input_tokens"` // Anthropic

	MaxModelLen   int `json:"max_model_len"`  // vLLM, SGLang
	ContextWindow int `json:"context_window"` // Groq
	ContextLength int `json:"context_length"` // OpenRouter
	TopProvider   struct {
		ContextLength int `json:"context_length"`
	} `json:"top_provider"`

	MaxContextLength int    `json:"max_context_length"` // Mistral; at LM Studio, the trained size
	State            string `json:"state"`              // LM Studio
}

func (c card) answer() answer {
	switch {
	case c.MaxModelLen > 0:
		return sized(c.MaxModelLen, true, servedTTL)
	case c.MaxInputTokens > 0:
		return sized(c.MaxInputTokens, false, hostedTTL)
	case c.TopProvider.ContextLength > 0 && c.TopProvider.ContextLength < c.ContextLength:
		return sized(c.TopProvider.ContextLength, true, hostedTTL)
	case c.ContextWindow > 0:
		return sized(c.ContextWindow, false, hostedTTL)
	case c.ContextLength > 0:
		return sized(c.ContextLength, true, hostedTTL)
	case c.MaxContextLength > 0 && c.State == "":
		return sized(c.MaxContextLength, false, hostedTTL)
	default:
		return answer{ttl: silentTTL}
	}
}

type modelList []card

func fetchList(ctx context.Context, c *client) (modelList, error) {
	var reply struct {
		Data modelList `json:"data"`
	}
	if err := c.get(ctx, c.api.JoinPath("models"), &reply); err != nil {
		return nil, err
	}
	return reply.Data, nil
}

func (l modelList) hasSizes() bool {
	return slices.ContainsFunc(l, func(c card) bool { return c.answer().window.Tokens > 0 })
}

func (l modelList) hasOwner(owner string) bool {
	return owner != "" && slices.ContainsFunc(l, func(c card) bool { return c.Owner == owner })
}

func (l modelList) isAnthropic() bool {
	return slices.ContainsFunc(l, func(c card) bool { return c.Type == "model" && c.DisplayName != "" && c.MaxInputTokens > 0 })
}

func (l modelList) find(model string) (card, bool) {
	i := slices.IndexFunc(l, func(c card) bool { return c.ID == model })
	if i < 0 {
		i = slices.IndexFunc(l, func(c card) bool { return slices.Contains(c.Aliases, model) })
	}
	if i < 0 {
		return card{}, false
	}
	return l[i], true
}

func (l modelList) answer(model string) answer {
	c, ok := l.find(model)
	if !ok {
		// OpenRouter takes routing variants, such as ":nitro", that it does not list.
		name, _, _ := strings.Cut(model, ":")
		c, ok = l.find(name)
	}
	switch {
	case !ok && len(l) == 1 && l[0].Owner == "sglang": // It serves its model under any name.
		c = l[0]
	case c.Parent != "" && c.MaxModelLen == 0:
		if parent, ok := l.find(c.Parent); ok {
			c = parent
		}
	}
	return c.answer()
}

// askList reads the size from the OpenAI-style list of models.
func (*upstream) askList(ctx context.Context, c *client, model string) (answer, error) {
	list, err := fetchList(ctx, c)
	if err != nil {
		return answer{}, err
	}
	if len(list) > 0 && !list.hasSizes() {
		return answer{}, errAbsent
	}
	return list.answer(model), nil
}

// askAnthropic asks for the one model, since the list is paged and omits aliases.
func (*upstream) askAnthropic(ctx context.Context, c *client, model string) (answer, error) {
	if strings.Contains(model, "/") || strings.HasPrefix(model, ".") {
		return answer{ttl: silentTTL}, nil // A caller's name must not choose the path.
	}
	var found card
	err := c.get(ctx, c.api.JoinPath("models", url.PathEscape(model)), &found)
	if errors.Is(err, errAbsent) {
		return answer{ttl: silentTTL}, nil
	}
	return found.answer(), err
}
