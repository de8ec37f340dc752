package history

import (
	"net/http"
	"strings"
)

var messagesGrammar = grammar{
	path:      "/messages",
	countPath: "/count_tokens",
	list:      "messages",
	textType:  "text",
	fields: map[string]func(*Request, value){
		"model":         readModel,
		"max_tokens":    readMaxOutput,
		"system":        readSystem,
		"tools":         readTools,
		"tool_choice":   readChoice,
		"output_format": readFormat,
		"output_config": readFormat,
		"thread":        readHidden("thread"),
		"thinking":      func(r *Request, v value) { r.Thinking = v.raw() },
	},
	decode:  decodeMessages,
	failure: anthropicFailure,
}

func decodeMessages(m *Message, v value) {
	m.Role = roleNamed(v.get("role").text())
	m.readOwnContent(v.get("content"), readBlock)
	if m.Role == User && len(m.own) == 0 && m.Has(Result) {
		m.Role = Tool
	}
	for p := range m.All(Opaque) {
		if p.Name == "compaction" { // the provider ignores all that comes before it
			m.hides = "provider_compaction"
		}
	}
}

func readBlock(parts []Part, v value) []Part {
	switch kind := v.get("type").text(); {
	case kind == "text":
		return append(parts, textPart(v.get("text"), v.span()))
	case kind == "thinking" || kind == "redacted_thinking":
		sealed := len(v.first("signature", "data").raw())
		return append(parts, Part{Kind: Reasoning, Signed: true, Text: v.get("thinking").text(), Sealed: sealed, whole: v.span()})
	case strings.HasSuffix(kind, "tool_use"):
		return append(parts, Part{Kind: Call, ID: v.get("id").text(), Name: v.get("name").text(), Text: arguments(v.get("input"))})
	case strings.HasSuffix(kind, "tool_result"):
		return append(parts, Part{Kind: Result, ID: v.get("tool_use_id").text(), Parts: readContent(nil, v.get("content"), readBlock)})
	case kind == "image":
		return append(parts, Part{Kind: Image, Source: blockSource(v), whole: v.span()})
	case kind == "search_result":
		return readNested(parts, v.get("content"))
	case kind == "document":
		switch source := v.get("source"); source.get("type").text() {
		case "text":
			return append(parts, textPart(source.get("data"), v.span()))
		case "content":
			return readNested(parts, source.get("content"))
		}
		return append(parts, Part{Kind: File, Name: kind, Source: blockSource(v), whole: v.span()})
	}
	return append(parts, opaquePart(v))
}

// readNested reads blocks inside another. They cannot be removed, since that
// might leave the outer block empty.
func readNested(parts []Part, content value) []Part {
	first := len(parts)
	parts = readContent(parts, content, readBlock)
	for i := first; i < len(parts); i++ {
		parts[i].whole = span{}
	}
	return parts
}

func blockSource(block value) []byte {
	return block.get("source").first("data", "url", "file_id").escaped()
}

func anthropicFailure(status int, code, message string) any {
	type detail struct {
		Type    string `json:"type"`
		Message string `json:"message"`
		Code    string `json:"code"`
	}
	kind := "invalid_request_error"
	switch {
	case status == http.StatusNotFound:
		kind = "not_found_error"
	case status == http.StatusRequestEntityTooLarge:
		kind = "request_too_large"
	case status == http.StatusServiceUnavailable:
		kind = "overloaded_error"
	case status >= 500:
		kind = "api_error"
	}
	return struct {
		Type  string `json:"type"`
		Error detail `json:"error"`
	}{"error", detail{kind, message, code}}
}
