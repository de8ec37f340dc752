package compaction

import (
	"slices"
	"strings"

	"github.com/pleat/pleat/history"
)

// headEnd returns the index of the first model output that follows a user
// message, or len(items). An agent that works before any user speaks has only
// its system prompt for a head.
func headEnd(items []*history.Item) int {
	firstOutput, asked := len(items), false
	for i, it := range items {
		switch {
		case it.Role == history.User:
			asked = true
		case it.Role == history.Assistant && asked:
			return i
		case it.Role == history.Assistant:
			firstOutput = min(firstOutput, i)
		case it.Role == history.Tool && !asked && firstOutput < i:
			return firstOutput
		}
	}
	if asked {
		return len(items)
	}
	return firstOutput
}

// isPrefill reports whether model output i looks like the client's opening of the reply.
func isPrefill(r *history.Request, i int) bool {
	const longest = 1024 // bytes
	return i == len(r.Items)-1 && r.Items[i].Size <= longest && !r.Message(i).Has(history.Call)
}

// reasoningReach is how many calls after a reasoning item are taken to belong
// to it when results lie between them. Some clients store parallel calls that
// way, and nothing tells those from later calls made without reasoning.
const reasoningReach = 12

// groupStarts returns the indexes, from the one given, at which a tail may
// start: model outputs on which nothing before them depends.
func groupStarts(r *history.Request, from int) []int {
	var starts []int
	callAt := map[string]int{}
	open := map[string]bool{} // calls of the current turn that have no result yet
	joinFrom := func(call int) {
		n, _ := slices.BinarySearch(starts, call+1)
		starts = starts[:n]
	}
	sinceReasoning := reasoningReach
	for i := from; i < len(r.Items); i++ {
		m := r.Message(i)
		if m.Role == history.Assistant {
			continues := i > from && continuesOutput(r, i) || m.NeedsReasoning && m.Has(history.Call) && sinceReasoning < reasoningReach
			if !continues {
				starts, sinceReasoning = append(starts, i), reasoningReach
			}
		}
		for j := range m.Parts {
			switch p := &m.Parts[j]; p.Kind {
			case history.Reasoning:
				sinceReasoning = 0
			case history.Call:
				callAt[p.ID], open[p.ID], sinceReasoning = i, true, sinceReasoning+1
			case history.Result: // answers the latest call with its id, as ids repeat
				if call, ok := callAt[p.ID]; ok {
					joinFrom(call)
					delete(open, p.ID)
				}
			}
		}
		if m.Role == history.User {
			sinceReasoning = reasoningReach
			clear(open)
		}
	}
	if r.Dialect == history.Messages { // a server tool may answer several rounds later
		for id := range open {
			joinFrom(callAt[id])
		}
	}
	return starts
}

// continuesOutput reports whether message i is part of the same model output as the one before.
func continuesOutput(r *history.Request, i int) bool {
	j := i - 1
	for j > 0 && (r.Items[j].Role == history.Other || r.Items[j].Role == history.Pinned) && r.Message(i).NeedsReasoning {
		j--
	}
	before := r.Message(j)
	return before.Role == history.Assistant && (r.Dialect != history.Chat || before.Has(history.Call) || !r.Items[j].Chained)
}

// returnsCommandOutput recognises agents that have no tool calls: nearly every
// model message ends in a fenced command, and the next user message is its output.
func returnsCommandOutput(r *history.Request, from, to int) bool {
	const sample = 40
	outputs, commands := 0, 0
	for i := to; i >= from && outputs < sample; i-- {
		if it := r.Items[i]; it.Role == history.Assistant && it.Chained {
			m := r.Message(i)
			if outputs++; m.Has(history.Call) {
				return false
			}
			if endsInCommand(m.Text()) {
				commands++
			}
		}
	}
	return commands >= 2 && commands*5 >= outputs*4
}

func endsInCommand(text string) bool {
	const fence = "```"
	text, ok := strings.CutSuffix(strings.TrimSpace(text), fence)
	if !ok {
		return false
	}
	// The command may hold fences of its own, so any opening in a shell's language counts.
	blocks := strings.Split("\n"+text, "\n"+fence)[1:]
	return slices.ContainsFunc(blocks, func(block string) bool {
		language, _, _ := strings.Cut(block, "\n")
		language = strings.TrimSpace(language)
		return language == "" && len(blocks) == 1 || language == "console" || language == "cmd" ||
			strings.HasSuffix(language, "sh") || strings.HasSuffix(language, "shell") || strings.HasSuffix(language, "command")
	})
}

// isCommandOutput reports whether message i is a user message that holds a command's output.
func (t *Turn) isCommandOutput(p *plan, i int) bool {
	return p.Commands && i > t.head && t.items[i].Role == history.User && t.items[i-1].Role == history.Assistant &&
		endsInCommand(t.Request.Message(i-1).Text())
}

// isFromUser reports whether a person, or their application, wrote message i.
func (t *Turn) isFromUser(p *plan, i int) bool {
	return t.items[i].Role == history.User && !t.isCommandOutput(p, i)
}

// latestUser returns the index of the latest user message after the head, or -1.
func (t *Turn) latestUser(p *plan) int {
	for i := len(t.items) - 1; i >= t.head; i-- {
		if t.isFromUser(p, i) {
			return i
		}
	}
	return -1
}
