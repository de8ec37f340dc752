package compaction

import (
	"slices"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/digest"
)

const mediaNote = "[An image or file was removed here to save context.]"

func removeSigned(e *history.Editor, m *history.Message) (removed int) {
	for p := range m.All(history.Reasoning) {
		if p.Signed && e.Remove(p) {
			removed++
		}
	}
	return removed
}

// outputsOf returns the content of each tool result in a message that is not the model's own.
func outputsOf(m *history.Message, commandOutput bool) (outputs []*history.Part) {
	if commandOutput {
		return []*history.Part{{Kind: history.Result, Parts: m.Parts}}
	}
	if m.Role == history.Assistant {
		return nil
	}
	return slices.Collect(m.All(history.Result))
}

func (c edit) apply(e *history.Editor, m *history.Message, commandOutput bool) {
	for n, output := range outputsOf(m, commandOutput) {
		if slices.Contains(c.Pruned, n) {
			prune(e, output)
		} else {
			shorten(e, output.Parts, c.OutputCap, c.NoMedia)
		}
	}
	if m.Role == history.User && !commandOutput {
		shorten(e, m.Parts, c.TextCap, c.NoMedia)
	}
}

func prune(e *history.Editor, output *history.Part) {
	placed := false
	for i := range output.Parts {
		switch p := &output.Parts[i]; {
		case isMedia(p):
			e.Replace(p, mediaNote)
		case p.Kind != history.Text || p.Text == "":
		case !placed:
			placed = true
			if text := output.Output(); len(text) > placeholderSize {
				e.SetText(p, digest.Placeholder(text))
			} else {
				placed = false // it was the media that made this result large
			}
		case !e.Remove(p):
			e.SetText(p, "…")
		}
	}
}

// placeholderSize is about the most that a placeholder takes.
const placeholderSize = 400

// shorten leaves about size bytes of the parts' text, shared out by length.
func shorten(e *history.Editor, parts []history.Part, size int, noMedia bool) {
	total := 0
	for i := range parts {
		if parts[i].Kind == history.Text {
			total += len(parts[i].Text)
		}
	}
	for i := range parts {
		switch p := &parts[i]; {
		case isMedia(p) && noMedia:
			e.Replace(p, mediaNote)
		case p.Kind == history.Text && size > 0 && total > size:
			// A short part beside a long one is often the request itself, so it is spared.
			if short := digest.Abridge(p.Text, max(size*len(p.Text)/total, size/2/len(parts))); short != p.Text {
				e.SetText(p, short)
			}
		}
	}
}

func isMedia(p *history.Part) bool { return p.Kind == history.Image || p.Kind == history.File }
