package compaction

import (
	"errors"
	"fmt"

	"github.com/pleat/pleat/history"
)

// checkOrder refuses a view that some provider would refuse although it took
// the original: a call parted from its result, or a new order of roles.
func (f *fold) checkOrder(v view) error {
	type step [2]history.Role
	allowed := map[step]bool{
		{history.System, history.User}: true, {history.User, history.Assistant}: true, {history.Assistant, history.User}: true,
		{history.Assistant, history.Tool}: true, {history.Tool, history.Tool}: true, {history.Tool, history.Assistant}: true,
	}
	original := make([]*history.Message, len(f.items))
	for i := range f.items {
		if original[i] = f.Request.Message(i); i > 0 {
			allowed[step{f.items[i-1].Role, f.items[i].Role}] = true
		}
	}
	messages := make([]*history.Message, len(v.entries))
	for j, e := range v.entries {
		if messages[j] = f.decode(f.rawOf(e)); j == 0 {
			continue
		}
		before, role := messages[j-1].Role, messages[j].Role
		if !allowed[step{before, role}] && before != history.Pinned && role != history.Pinned {
			return fmt.Errorf("a message of role %s would follow one of role %s", role, before)
		}
	}
	excused := unpaired(original)
	for id, n := range unpaired(messages) {
		if n > excused[id] {
			return errors.New("a tool call is parted from its result")
		}
	}
	if f.partsReasoning(v) {
		return errors.New("an output is parted from its reasoning")
	}
	return nil
}

// unpaired counts, by id, the calls and results that lack each other.
func unpaired(messages []*history.Message) map[string]int {
	faults, open := map[string]int{}, map[string]int{}
	closeAll := func() {
		for id, n := range open {
			faults[id] += n
		}
		clear(open)
	}
	for j, m := range messages {
		if j > 0 && m.Role == history.Assistant && messages[j-1].Role != history.Assistant {
			closeAll()
		}
		for _, p := range m.Parts {
			switch {
			case p.Kind == history.Call:
				open[p.ID]++
			case p.Kind == history.Result && open[p.ID] > 0:
				open[p.ID]--
			case p.Kind == history.Result:
				faults[p.ID]++
			}
		}
		if m.Role == history.User || m.Role == history.System {
			closeAll()
		}
	}
	closeAll()
	return faults
}

// partsReasoning reports whether the view keeps an output without the part of it that came before.
func (f *fold) partsReasoning(v view) bool {
	for j, e := range v.entries {
		if e.Index > f.head && f.Request.Message(e.Index).NeedsReasoning &&
			f.items[e.Index-1].Role == history.Assistant && v.entries[j-1].Index != e.Index-1 {
			return true
		}
	}
	return false
}
