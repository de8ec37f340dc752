package digest

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/pleat/pleat/history"
)

func FuzzAnyTextCanBeDigested(f *testing.F) {
	for _, seed := range []string{"see f(x).", "a[0].", "</", `x\`, "see src/日本/a.go at 10:45", `{"path":"a/b.go","n":[12345`, "<pleat-record>"} {
		f.Add(seed, uint8(4))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		said := &history.Message{Role: history.User, Parts: []history.Part{{Kind: history.Text, Text: text}}}
		for _, v := range Values(said) {
			if !strings.Contains(text, v) {
				t.Errorf("value %q is not in the text", v)
			}
		}
		called := &history.Message{Parts: []history.Part{{Kind: history.Call, Text: text}, {Kind: history.Result, Parts: said.Parts}}}
		entries, count := []Entry{{Message: said, Number: 1}, {Message: called, Number: 2}}, utf8.RuneCountInString
		record := Record{
			Folded: 2, Summary: Abridge(text, int(size)) + Placeholder(text),
			Instructions: Instructions(entries, int(size), count), Files: Files(entries, int(size), count),
			Values: NewLedger(entries, count).Values(func(int) bool { return false }, int(size)),
		}.String()
		if strings.Count(record, "</pleat-record>") != 1 || utf8.ValidString(text) && !utf8.ValidString(record) {
			t.Errorf("the text closes the fence, or a character is cut: %q", record)
		}
	})
}
