package reply

import (
	"bufio"
	"bytes"
	"errors"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/pleat/pleat/internal/refusal"
)

// lenient accepts whatever JSON a client's parser would.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// screenEvents reads a stream up to its first event that is not an opening one,
// and judges that event.
func screenEvents(r *bufio.Reader) refusal.Refusal {
	var e event
	for {
		line, err := readLine(r)
		field, value, _ := bytes.Cut(line, []byte(":"))
		value = bytes.TrimSpace(value)
		switch string(field) {
		case "event":
			e.opening, e.failed = opensStream(string(value)), string(value) == "error"
		case "error": // Older llama.cpp servers send this in place of data.
			return refusal.Classify(http.StatusInternalServerError, value)
		case "data":
			if !e.opening {
				e.data = append(append(e.data, value...), '\n')
			}
		case "", "id", "retry":
		default:
			return refusal.Refusal{}
		}
		// A line that holds a whole object need not wait for the blank line.
		whole := len(e.data) == len(value)+1 && bytes.HasSuffix(value, []byte("}"))
		if len(line) == 0 || whole || err != nil {
			if verdict, decided := e.judge(); decided || err != nil {
				return verdict
			}
			e = event{data: e.data[:0]}
		}
	}
}

// readLine returns the next line without its ending, valid until the next read.
func readLine(r *bufio.Reader) ([]byte, error) {
	line, err := r.ReadSlice('\n')
	if errors.Is(err, bufio.ErrBufferFull) {
		start := bytes.Clone(line)
		line, err = r.ReadBytes('\n')
		line = append(start, line...)
	}
	return bytes.TrimRight(line, "\r\n"), err
}

// An event is a server-sent event, as far as it has been read.
type event struct {
	opening, failed bool // by its name
	data            []byte
}

// judge returns the verdict on the stream, if this event decides it.
func (e *event) judge() (verdict refusal.Refusal, decided bool) {
	switch {
	case len(bytes.TrimSpace(e.data)) == 0:
		return refusal.Refusal{}, false
	case e.failed:
		return refusal.Classify(http.StatusInternalServerError, e.data), true
	case carriesNothing(e.data):
		return refusal.Refusal{}, false
	default:
		return refusal.Classify(http.StatusOK, e.data), true
	}
}

// opensStream reports whether events of this name or type come before any output.
func opensStream(name string) bool {
	switch name {
	case "ping", "keepalive", "message_start", "response.created", "response.queued", "response.in_progress":
		return true
	}
	return false
}

// carriesNothing reports whether data is an opening event, or a chat chunk with
// no more than a role in it.
func carriesNothing(data []byte) bool {
	var chunk struct {
		Type    string `json:"type"`
		Error   filled `json:"error"`
		Choices *[]struct {
			Delta        map[string]filled `json:"delta"`
			Text         filled            `json:"text"`
			Error        filled            `json:"error"`
			FinishReason filled            `json:"finish_reason"`
		} `json:"choices"`
	}
	if json.Unmarshal(data, &chunk, lenient) != nil || chunk.Error {
		return false
	}
	if chunk.Choices == nil {
		return opensStream(chunk.Type)
	}
	for _, choice := range *chunk.Choices {
		if choice.Text || choice.Error || choice.FinishReason {
			return false
		}
		for name, isFilled := range choice.Delta {
			if isFilled && name != "role" {
				return false
			}
		}
	}
	return true
}

// filled decodes any JSON value to whether there is something in it.
type filled bool

func (f *filled) UnmarshalJSON(value []byte) error {
	switch string(value) {
	case "null", `""`, "[]", "{}":
		*f = false
	default:
		*f = true
	}
	return nil
}
