package replay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/digest"
	"github.com/pleat/pleat/internal/estimate"
)

// A Conversation is a saved history, cut into the requests that led to it.
type Conversation struct {
	name         string
	request      *history.Request
	assumedModel bool
	entries      []history.Entry // one for each message, unchanged
	turns        []turn
	texts        texts
}

// A turn is one request and the model's answer to it.
type turn struct {
	messages     int // how many the request has
	outputTokens int
	// reused lists the exact values that the answer took from earlier messages.
	reused []string
}

// NewConversation prepares saved for replay. If model is not empty, it takes
// the place of the saved one.
func NewConversation(name string, saved *history.Request, model string) (*Conversation, error) {
	if saved.Hidden != "" {
		return nil, fmt.Errorf("%s: the provider holds this history (%s), so there is nothing to replay", name, saved.Hidden)
	}
	request, err := withModel(saved, cmp.Or(model, saved.Model, usualModel(saved.Dialect)))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	c := &Conversation{name: name, request: request, texts: texts{}, assumedModel: model == "" && saved.Model == ""}
	if err := c.findTurns(); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return c, nil
}

func usualModel(d history.Dialect) string {
	if d == history.Messages {
		return "claude-sonnet-4-5"
	}
	return "gpt-5"
}

// withModel returns saved as a request for one whole reply from model.
func withModel(saved *history.Request, model string) (*history.Request, error) {
	lenient := json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true), json.Deterministic(true))
	var fields map[string]jsontext.Value
	if err := json.Unmarshal(saved.Body, &fields, lenient); err != nil {
		return nil, err
	}
	delete(fields, "stream")
	delete(fields, "stream_options")
	var err error
	if fields["model"], err = json.Marshal(model); err != nil {
		return nil, err
	}
	body, err := json.Marshal(fields, lenient)
	if err != nil {
		return nil, err
	}
	return history.Parse(saved.Dialect, body)
}

// findTurns ends a request before each model output, and at the end of a
// history that awaits one.
func (c *Conversation) findTurns() error {
	r := c.request
	counts := r.Tokens(estimate.For(r.Model, r.Dialect))
	firstSeen := map[string]int{} // the index of the first message with each value
	awaiting := false             // the last speaker was not the model
	for i, item := range r.Items {
		c.entries = append(c.entries, history.Entry{Index: i})
		switch {
		case item.Role == history.User || item.Role == history.Tool:
			awaiting = true
		case item.Role == history.Assistant && awaiting:
			c.turns, awaiting = append(c.turns, turn{messages: i}), false
		}
		values := digest.Values(r.Message(i))
		c.texts[item.Hash] = readable(r.Message(i), values)
		if item.Role == history.Assistant && len(c.turns) > 0 {
			t := &c.turns[len(c.turns)-1]
			t.outputTokens += int(counts[i])
			for _, value := range values {
				if at, ok := firstSeen[value]; ok && at < t.messages {
					t.reused = append(t.reused, value)
				}
			}
		}
		for _, value := range values {
			if _, ok := firstSeen[value]; !ok {
				firstSeen[value] = i
			}
		}
	}
	if awaiting {
		c.turns = append(c.turns, turn{messages: len(r.Items)})
	}
	if len(c.turns) == 0 {
		return errors.New("no user message, so there is nothing to replay")
	}
	return nil
}

// body returns the request of a turn, without copying it, and its size.
func (c *Conversation) body(t turn) (body io.Reader, size int64) {
	var pieces []io.Reader
	for _, piece := range c.request.Render(c.entries[:t.messages]) {
		pieces, size = append(pieces, bytes.NewReader(piece)), size+int64(len(piece))
	}
	return io.MultiReader(pieces...), size
}
