package compaction

import (
	"fmt"
	"slices"
	"strings"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/digest"
)

// A block is one fenced piece of a transcript.
type block struct {
	text   string
	tokens int
}

// How much of a tool's input and output the summary model reads. Exact values
// reach the digest by another way, so it needs only the gist.
const (
	argumentBytes = 800
	outputBytes   = 1200
	// transcriptReach is the most that one fold reads, in multiples of the limit.
	transcriptReach = 4
)

// transcript returns the original messages in a range as blocks of at most
// about pieceSize bytes. If they are too many, the oldest are left out.
func (f *fold) transcript(from, to, pieceSize int) []block {
	var blocks []block
	left := transcriptReach * f.budget.limit
	for i := to - 1; i >= from; i-- {
		for _, text := range slices.Backward(f.transcribe(i, pieceSize)) {
			b := block{text, f.Counter.Text(text) + 1}
			if left -= b.tokens; left < 0 {
				note := fmt.Sprintf("[%d earlier messages are left out.]", f.items[i].Ordinal+1-f.items[from].Ordinal)
				blocks, i = append(blocks, block{note, 12}), from
				break
			}
			blocks = append(blocks, b)
		}
	}
	slices.Reverse(blocks)
	return blocks
}

func (f *fold) transcribe(i, pieceSize int) (blocks []string) {
	m := f.Request.Message(i)
	if f.isCommandOutput(&f.next, i) {
		return []string{digest.Fence("output", "", digest.Abridge(m.Text(), outputBytes))}
	}
	for result := range m.All(history.Result) {
		blocks = append(blocks, digest.Fence("output", "", digest.Abridge(readable(result.Parts), outputBytes)))
	}
	text := readable(m.Parts)
	if m.Name != "" && text != "" {
		text = m.Name + ": " + text
	}
	for m.Role != history.System && text != "" { // system messages stay in the view
		piece := digest.Prefix(text, pieceSize)
		blocks, text = append(blocks, digest.Fence(m.Role.String(), "", piece)), text[len(piece):]
	}
	for call := range m.All(history.Call) {
		blocks = append(blocks, digest.Fence("call", "", call.Name+" "+digest.Abridge(call.Text, argumentBytes)))
	}
	return blocks
}

func readable(parts []history.Part) string {
	var texts []string
	for _, p := range parts {
		switch {
		case p.Kind == history.Text && p.Text != "":
			texts = append(texts, p.Text)
		case p.Kind == history.Opaque:
			texts = append(texts, digest.Abridge(p.Text, outputBytes))
		case p.Kind == history.Image:
			texts = append(texts, "[image]")
		case p.Kind == history.File:
			texts = append(texts, "[file]")
		}
	}
	return strings.Join(texts, "\n")
}
