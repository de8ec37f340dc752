package fake

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// checkStructure applies the rules that hold in every dialect. The positions in
// its errors are indexes into call.Messages.
func (p *Provider) checkStructure(call *Call) error {
	switch {
	case call.Model == "":
		return errors.New("model: field required")
	case call.Stateful:
		return nil
	case len(call.Messages) == 0:
		return errors.New("messages: at least one message is required")
	}
	for i, m := range call.Messages {
		if m.Role != RoleTool && strings.TrimSpace(m.Text) == "" && len(m.Images)+len(m.Calls) == 0 {
			return fmt.Errorf("messages.%d: all messages must have non-empty content", i)
		}
	}
	if err := checkPairs(call.Messages); err != nil {
		return err
	}
	if p.Alternate {
		return checkAlternation(call.Messages)
	}
	return nil
}

// checkPairs demands that each call has one result in the unbroken run after it,
// in any order. Ids need not be unique beyond that.
func checkPairs(msgs []Message) error {
	var open []ToolCall
	for i, m := range msgs {
		if m.Role != RoleTool {
			if len(open) > 0 {
				break
			}
			open = slices.Clone(m.Calls)
			continue
		}
		j := slices.IndexFunc(open, func(c ToolCall) bool { return c.ID == m.CallID })
		if j < 0 {
			return fmt.Errorf("messages.%d: the tool result for %q answers no call in the preceding model output", i, m.CallID)
		}
		open = slices.Delete(open, j, j+1)
	}
	if len(open) > 0 {
		return fmt.Errorf("messages: the tool call %q has no result immediately after it", open[0].ID)
	}
	return nil
}

func checkAlternation(msgs []Message) error {
	next := RoleUser
	for i, m := range msgs {
		switch {
		case m.Role == RoleTool:
		case m.Role != next:
			return fmt.Errorf("messages.%d: conversation roles must alternate user/assistant/user/assistant", i)
		case m.Role == RoleUser:
			next = RoleAssistant
		case len(m.Calls) == 0:
			next = RoleUser
		}
	}
	if next == RoleUser {
		return errors.New("messages: the conversation must end with a user message or a tool result")
	}
	return nil
}
