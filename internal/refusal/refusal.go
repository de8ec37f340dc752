// Package refusal recognises the upstream errors that Pleat can cure by
// rewriting a request's history.
//
// Providers agree on neither status, envelope nor wording, so [Classify] gathers
// the text of the error's own fields, brings it to one spelling, and judges that.
package refusal

import "net/http"

// Kind says what would cure a refusal.
type Kind int

const (
	// None is anything that a rewritten history would not cure, or no error at all.
	None Kind = iota
	// Length is cured by a history of fewer tokens.
	Length
	// Signature is cured by removing thinking blocks: one had a signature that was
	// refused, or was bound to another conversation.
	Signature
)

// String returns the kind's name in lower case.
func (k Kind) String() string {
	switch k {
	case Length:
		return "length"
	case Signature:
		return "signature"
	default:
		return "none"
	}
}

// A Refusal is what an error says. Only a [Length] refusal has figures.
type Refusal struct {
	Kind Kind
	// Window is the stated limit in tokens. It is zero if none is stated, or if
	// the wording leaves doubt about which figure it is.
	Window int
	// Input is the provider's count of the prompt alone. It is zero if that is not
	// stated, is only a lower bound, or is in characters.
	Input int
	// CountsOutput reports that the requested output was counted against Window.
	CountsOutput bool
}

// Classify judges an error body, or the data of one stream event, already
// decompressed. A body with a success status counts only if it is an error
// envelope, and costs almost nothing otherwise.
func Classify(status int, body []byte) Refusal {
	text := errorText(body, status >= http.StatusBadRequest)
	if text == "" {
		return Refusal{}
	}
	text = normalize(text)
	if badSignature.MatchString(text) {
		return Refusal{Kind: Signature}
	}
	if otherCause.MatchString(text) {
		return Refusal{}
	}
	f := readFigures(text)
	if f.outputFillsWindow() || !saysTooLong(status, text, f) {
		return Refusal{}
	}
	return Refusal{Kind: Length, Window: f.window, Input: f.input, CountsOutput: f.countsOutput}
}
