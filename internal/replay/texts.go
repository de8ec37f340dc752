package replay

import (
	"bytes"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/digest"
)

// texts holds what a model can read in each message seen so far, by the hash of its bytes.
type texts map[xxh3.Uint128]string

// missing returns how many of values are nowhere in prompt.
func (t texts) missing(prompt *history.Request, values []string) (n int) {
	for _, value := range values {
		if !t.shows(prompt, value) {
			n++
		}
	}
	return n
}

func (t texts) shows(prompt *history.Request, value string) bool {
	// Most values were seen a moment ago.
	for i, item := range slices.Backward(prompt.Items) {
		text, ok := t[item.Hash]
		if !ok {
			text = readable(prompt.Message(i), digest.Values(prompt.Message(i)))
			t[item.Hash] = text
		}
		if strings.Contains(text, value) {
			return true
		}
	}
	return bytes.Contains(prompt.System, []byte(value)) || bytes.Contains(prompt.Tools, []byte(value))
}

// readable includes m's values, as a call's arguments hold them escaped.
func readable(m *history.Message, values []string) string {
	pieces := slices.Clip(values)
	for i := range m.Parts {
		pieces = append(pieces, m.Parts[i].Text, m.Parts[i].Output())
	}
	return strings.Join(pieces, "\n")
}
