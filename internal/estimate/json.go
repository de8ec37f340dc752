package estimate

import (
	"encoding/json"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// decode reads what it can of raw. A value of the wrong type is left out of the
// count, since judging a request is the provider's job.
func decode[T any](raw []byte) (value T) {
	_ = json.Unmarshal(raw, &value)
	return value
}

// encode returns compact JSON for a value that came from JSON, which cannot fail.
func encode(value any) string {
	var out strings.Builder
	e := json.NewEncoder(&out)
	e.SetEscapeHTML(false)
	_ = e.Encode(value)
	return out.String()
}

// lenient accepts the JSON that providers accept.
var lenient = []jsontext.Options{jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)}

// compact removes the spaces between JSON tokens. Other text is returned as it is.
func compact(text string) string {
	if !strings.Contains(text, `": `) {
		return text
	}
	value := jsontext.Value(text)
	if value.Compact(lenient...) != nil {
		return text
	}
	return string(value)
}
