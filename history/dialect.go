package history

import "strings"

// A Dialect is one provider API.
type Dialect string

// The dialects that Pleat reads.
const (
	Chat      Dialect = "chat"      // OpenAI Chat Completions
	Messages  Dialect = "messages"  // Anthropic Messages
	Responses Dialect = "responses" // OpenAI Responses
)

var grammars = map[Dialect]*grammar{
	Chat:      &chatGrammar,
	Messages:  &messagesGrammar,
	Responses: &responsesGrammar,
}

// A grammar is all that differs between dialects.
type grammar struct {
	path      string // how the endpoint's path ends
	countPath string // what follows path on the token-counting endpoint, if there is one
	list      string // the top-level key that holds the history
	textType  string // the type of a text part in a user message
	// fields reads the other top-level keys that matter.
	fields map[string]func(*Request, value)
	decode func(*Message, value)
	// failure builds the body of an error reply.
	failure func(status int, code, message string) any
}

// An Endpoint is a path whose requests carry a history.
type Endpoint struct {
	Dialect Dialect
	// Counting marks the endpoint that only counts a request's tokens.
	Counting bool
	// Path is the path of the endpoint that generates, and Base what precedes the dialect's part of it.
	Path, Base string
}

// EndpointAt recognises a URL path by its ending, so that gateways' and Azure's
// prefixes do not matter.
func EndpointAt(path string) (Endpoint, bool) {
	trimmed := strings.TrimSuffix(path, "/")
	for d, g := range grammars {
		generating := strings.TrimSuffix(trimmed, g.countPath)
		if base, ok := strings.CutSuffix(generating, g.path); ok {
			return Endpoint{Dialect: d, Counting: generating != trimmed, Path: generating, Base: base}, true
		}
	}
	return Endpoint{}, false
}

// Path returns the dialect's usual path.
func (d Dialect) Path() string { return "/v1" + grammars[d].path }

// ListKey returns the top-level key that holds the dialect's history.
func (d Dialect) ListKey() string { return grammars[d].list }

// ErrorBody returns an error reply in the shape that the dialect's SDKs expect.
func (d Dialect) ErrorBody(status int, code, message string) []byte {
	return marshal(grammars[d].failure(status, code, message))
}

func readModel(r *Request, v value)     { r.Model = v.text() }
func readMaxOutput(r *Request, v value) { r.MaxOutput = max(r.MaxOutput, v.number()) }
func readTools(r *Request, v value)     { r.Tools = v.raw() }
func readChoice(r *Request, v value)    { r.ToolChoice = v.raw() }
func readFormat(r *Request, v value)    { r.Format = v.raw() }
func readSystem(r *Request, v value)    { r.System = v.raw() }

// readHidden reads a key that stands for history which the provider holds.
func readHidden(reason string) func(*Request, value) {
	return func(r *Request, v value) {
		if raw := string(v.raw()); raw != "false" && raw != `""` {
			r.Hidden = reason
		}
	}
}
