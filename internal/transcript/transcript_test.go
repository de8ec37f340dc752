package transcript_test

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/internal/transcript"
)

const (
	question = `{"role":"user","content":"Où est le café?"}`
	answer   = `{"role":"assistant","content":"Ici."}`
	list     = "[" + question + "," + answer + "]"
	body     = `{"model":"m","messages":` + list + "}"
	opening  = `{"model":"m","messages":[` + question + "]}"
)

func TestReadsEverySavedForm(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(body)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"body":                 body,
		"list":                 list,
		"lines":                question + "\n" + answer,
		"CRLF and blank lines": "\r\n" + question + "\r\n\r\n" + answer + "\r\n",
		"pretty-printed":       strings.ReplaceAll(question+"\n"+answer, ",", ",\n  "),
		"BOM":                  "\uFEFF" + body,
		"UTF-16":               utf16,
		"log of bodies":        opening + "\n" + body + "\n" + opening,
		"list of bodies":       "[" + opening + "," + body + "]",
		"lines of lists":       "[" + question + "]\n" + list,
		"log with replies":     `{"request":{"body":` + body + "}}\n" + `{"status":200}`,
		"body as a string":     `{"body":` + strconv.Quote(body) + "}",
		"session log":          `{"type":"summary"}` + "\n" + `{"message":` + question + "}\n" + `{"message":` + answer + "}",
	} {
		t.Run(name, func(t *testing.T) {
			r, err := transcript.Read("f", strings.NewReader(text), "")
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			for i := range r.Items {
				got = append(got, r.Message(i).Text())
			}
			if want := []string{"Où est le café?", "Ici."}; !slices.Equal(got, want) {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestDetectsTheDialectWithOrWithoutTheBody(t *testing.T) {
	for _, d := range fake.Dialects {
		saved := string(fake.AgentHistory(1, 2000).Body(d))
		whole, err := transcript.Read("f", strings.NewReader(saved), "")
		if err != nil {
			t.Fatal(err)
		}
		if string(whole.Dialect) != string(d) || string(whole.Body) != strings.TrimSpace(saved) {
			t.Errorf("a %s body was read as %s, or changed", d, whole.Dialect)
		}
		var lines strings.Builder
		for i := range whole.Items {
			fmt.Fprintf(&lines, "%s\n", whole.Raw(i))
		}
		bare, err := transcript.Read("f", strings.NewReader(lines.String()), "")
		if err != nil {
			t.Fatal(err)
		}
		if bare.Dialect != whole.Dialect || len(bare.Items) != len(whole.Items) {
			t.Errorf("%d %s messages were read as %d of %s", len(whole.Items), d, len(bare.Items), bare.Dialect)
		}
	}
}

func TestANamedDialectWins(t *testing.T) {
	r, err := transcript.Read("f", strings.NewReader(list), history.Responses)
	if err != nil || r.Dialect != history.Responses || len(r.Items) != 2 {
		t.Errorf("got %+v, %v", r, err)
	}
	if _, err = transcript.Read("f", strings.NewReader(body), history.Responses); err == nil || !strings.Contains(err.Error(), `"input"`) {
		t.Errorf("a body of another dialect: got %v", err)
	}
}

func TestErrorsNameTheLineAndTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                    "f: no messages",
		`{"messages":[]}`:                     "f: no messages",
		`{"messages":[1]}`:                    "f: no message has a known role",
		"User: hello":                         "f:1: not valid JSON",
		"]":                                   "f:1: not valid JSON",
		question + "\n\n{oops}":               "f:3: not valid JSON",
		question + "\n" + `{"role":"assist`:   "f:2: the JSON that starts here is cut off",
		"[" + question:                        "f:1: the JSON that starts here is cut off",
		"[\n" + question + ",\n{\"from\":1}]": "f:3: neither a message",
		question + "\n" + `{"role":"model"}`:  `f:2: unknown role "model"`,
		question + "\n\"caf\xe9\"":            "f:2: not UTF-8",
		strings.Repeat("[", 100_000):          "f:1: not valid JSON",
	} {
		if _, err := transcript.Read("f", strings.NewReader(text), ""); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60q: got %v, want %s", text, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestRefusesEndlessInput(t *testing.T) {
	if _, err := transcript.Read("f", endless{}, ""); err == nil || !strings.Contains(err.Error(), "256 MiB") {
		t.Errorf("got %v", err)
	}
}
