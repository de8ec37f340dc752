package fake

import (
	"encoding/json"
	"fmt"
)

type responsesReply struct {
	ID                string            `json:"id"`
	Object            string            `json:"object"`
	CreatedAt         int               `json:"created_at"`
	Status            string            `json:"status"`
	IncompleteDetails map[string]string `json:"incomplete_details"`
	Model             string            `json:"model"`
	Output            []item            `json:"output"`
	Usage             *responsesUsage   `json:"usage"`
}

type responsesUsage struct {
	InputTokens   int          `json:"input_tokens"`
	InputDetails  cachedTokens `json:"input_tokens_details"`
	OutputTokens  int          `json:"output_tokens"`
	OutputDetails struct {
		ReasoningTokens int `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
	TotalTokens int `json:"total_tokens"`
}

type responsesEvent struct {
	Type         string          `json:"type"`
	Sequence     int             `json:"sequence_number"`
	Response     *responsesReply `json:"response,omitzero"`
	OutputIndex  *int            `json:"output_index,omitzero"`
	Item         *item           `json:"item,omitzero"`
	ItemID       string          `json:"item_id,omitzero"`
	ContentIndex *int            `json:"content_index,omitzero"`
	SummaryIndex *int            `json:"summary_index,omitzero"`
	Part         *openaiPart     `json:"part,omitzero"`
	Delta        *string         `json:"delta,omitzero"`
	Text         *string         `json:"text,omitzero"`
	Arguments    *string         `json:"arguments,omitzero"`
	Input        *string         `json:"input,omitzero"`
}

func responsesCompletion(a *answer) responsesReply {
	reply := responsesReply{
		ID: "resp_" + a.id, Object: "response", CreatedAt: createdAt, Status: "completed", Model: a.call.Model,
		Output: outputItems(a.Message),
		Usage: &responsesUsage{
			InputTokens: a.call.Tokens, InputDetails: cachedTokens{a.call.Cached},
			OutputTokens: a.outputTokens, TotalTokens: a.call.Tokens + a.outputTokens,
		},
	}
	if a.truncated {
		reply.Status, reply.IncompleteDetails = "incomplete", map[string]string{"reason": "max_output_tokens"}
	}
	for i := range reply.Output {
		it := &reply.Output[i]
		if it.ID == "" {
			it.ID = it.newID(i, a.id)
		}
		if it.Type != "reasoning" {
			it.Status = reply.Status
		}
	}
	return reply
}

func (responsesCodec) reply(a *answer) any { return responsesCompletion(a) }

func (responsesCodec) events(a *answer) []event {
	var events []event
	emit := func(name string, e responsesEvent) {
		e.Type, e.Sequence = "response."+name, len(events)
		events = append(events, event{e.Type, marshal(e)})
	}

	whole := responsesCompletion(a)
	start := whole
	start.Status, start.IncompleteDetails, start.Output, start.Usage = "in_progress", nil, []item{}, nil
	emit("created", responsesEvent{Response: &start})
	emit("in_progress", responsesEvent{Response: &start})
	for i, it := range whole.Output {
		emit("output_item.added", responsesEvent{OutputIndex: &i, Item: it.opening()})
		it.stream(func(name string, e responsesEvent) {
			e.OutputIndex, e.ItemID = &i, it.ID
			emit(name, e)
		})
		emit("output_item.done", responsesEvent{OutputIndex: &i, Item: &it})
	}
	emit(whole.Status, responsesEvent{Response: &whole})
	return events
}

// opening returns the item as it stands before any of its content is streamed.
func (it item) opening() *item {
	switch it.Type {
	case "reasoning":
		it.Summary = []openaiPart{}
	case "message":
		it.Status, it.Content.parts = "in_progress", []openaiPart{}
	case "function_call":
		it.Status, it.Arguments = "in_progress", marshal("")
	case "custom_tool_call":
		it.Status, it.Input = "in_progress", new("")
	}
	return &it
}

// stream emits the events between an item's opening and its end.
func (it item) stream(emit func(name string, e responsesEvent)) {
	text := func(partName, textName string, part openaiPart, content, summary *int) {
		empty := part
		empty.Text = new("")
		emit(partName+".added", responsesEvent{ContentIndex: content, SummaryIndex: summary, Part: &empty})
		for _, word := range words(*part.Text) {
			emit(textName+".delta", responsesEvent{ContentIndex: content, SummaryIndex: summary, Delta: &word})
		}
		emit(textName+".done", responsesEvent{ContentIndex: content, SummaryIndex: summary, Text: part.Text})
		emit(partName+".done", responsesEvent{ContentIndex: content, SummaryIndex: summary, Part: &part})
	}
	switch it.Type {
	case "reasoning":
		text("reasoning_summary_part", "reasoning_summary_text", it.Summary[0], nil, new(0))
	case "message":
		text("content_part", "output_text", it.Content.parts[0], new(0), nil)
	case "function_call":
		var arguments string
		_ = json.Unmarshal(it.Arguments, &arguments) // outputItems marshalled it from a string.
		emit("function_call_arguments.delta", responsesEvent{Delta: &arguments})
		emit("function_call_arguments.done", responsesEvent{Arguments: &arguments})
	case "custom_tool_call":
		emit("custom_tool_call_input.delta", responsesEvent{Delta: it.Input})
		emit("custom_tool_call_input.done", responsesEvent{Input: it.Input})
	}
}

func (responsesCodec) refusal(r Refusal, detail string) any { return openaiRefusal(r, detail, "input") }

func (responsesCodec) overflow(tokens, window int, numbers bool) string {
	if !numbers {
		return "Your input exceeds the context window of this model. Please adjust your input and try again."
	}
	return fmt.Sprintf("Input tokens exceed the configured limit of %d tokens. Your messages resulted in %d tokens. Please reduce the length of the messages.", window, tokens)
}

func (responsesCodec) readReply(body []byte) (Message, error) {
	var reply responsesReply
	if err := json.Unmarshal(body, &reply); err != nil {
		return Message{}, err
	}
	if reply.Object != "response" {
		return Message{}, fmt.Errorf("unexpected object %q", reply.Object)
	}
	m := Assistant("")
	for _, it := range reply.Output {
		if err := it.addTo(&m); err != nil {
			return m, err
		}
	}
	return m, nil
}

func (responsesCodec) readEvent(data []byte, m *Message) (bool, error) {
	var e responsesEvent
	if err := json.Unmarshal(data, &e); err != nil {
		return false, err
	}
	if e.Type == "response.output_item.done" && e.Item != nil {
		return false, e.Item.addTo(m)
	}
	return e.Type == "response.completed" || e.Type == "response.incomplete", nil
}
