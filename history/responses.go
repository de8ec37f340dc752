package history

import "strings"

var responsesGrammar = grammar{
	path:      "/responses",
	countPath: "/input_tokens",
	list:      "input",
	textType:  "input_text",
	fields: map[string]func(*Request, value){
		"model":                readModel,
		"max_output_tokens":    readMaxOutput,
		"instructions":         readSystem,
		"tools":                readTools,
		"tool_choice":          readChoice,
		"text":                 readFormat,
		"previous_response_id": readHidden("previous_response_id"),
		"conversation":         readHidden("conversation"),
	},
	decode:  decodeItem,
	failure: openAIFailure,
}

// AsksProviderToCompact reports whether the request ends in a compaction_trigger item.
func (r *Request) AsksProviderToCompact() bool {
	last := len(r.Items) - 1
	return r.Items[last].Role == Pinned && r.Message(last).Parts[0].Name == "compaction_trigger"
}

func decodeItem(m *Message, v value) {
	if v.is('"') { // the whole input
		m.Role = User
		m.readOwnContent(v, readItemPart)
		return
	}
	switch kind := v.get("type").text(); {
	case kind == "message" || kind == "" && v.get("role").present():
		m.Role = roleNamed(v.get("role").text())
		m.readOwnContent(v.get("content"), readItemPart)
	case kind == "item_reference" || kind == "" && v.get("id").present():
		m.hides = "item_reference"
	case kind == "reasoning":
		text := joinText(readContent(readContent(nil, v.get("summary"), readItemPart), v.get("content"), readItemPart))
		m.Role, m.Parts = Assistant, []Part{{Kind: Reasoning, Text: text, Sealed: len(v.get("encrypted_content").raw())}}
	case kind == "additional_tools":
		m.Role, m.Parts = System, []Part{{Kind: Opaque, Name: kind, Text: string(canonical(v.get("tools").raw()))}}
	case strings.HasPrefix(kind, "compaction"):
		m.Role, m.Parts = Pinned, []Part{opaquePart(v)}
	case strings.HasSuffix(kind, "_output") || strings.HasSuffix(kind, "_response"):
		id := v.first("call_id", "approval_request_id", "id").text()
		m.Role, m.Parts = Tool, []Part{{Kind: Result, ID: id, Parts: readOutput(v)}}
	case strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_request") || v.get("call_id").present():
		m.Role, m.Parts = Assistant, readCall(kind, v)
	default:
		m.Parts = []Part{opaquePart(v)}
	}
	m.NeedsReasoning = m.Role == Assistant && !m.Has(Reasoning) && v.get("id").present()
}

func readCall(kind string, v value) []Part {
	call := Part{Kind: Call, ID: v.first("call_id", "id").text(), Name: v.get("name").text()}
	if call.Name == "" {
		call.Name = strings.TrimSuffix(kind, "_call")
	}
	switch input := v.first("arguments", "input"); {
	case kind == "image_generation_call":
		return []Part{call, {Kind: Image, Source: v.get("result").escaped()}}
	case input.present() && !v.get("output").present():
		call.Text = arguments(input)
	default: // a built-in tool, which may hold its result too
		call.Text = opaquePart(v).Text
	}
	return []Part{call}
}

func readOutput(v value) []Part {
	output := v.get("output")
	switch {
	case !output.present():
		return []Part{opaquePart(v)}
	case output.get("image_url").present(): // a screenshot, which has to stay one
		return []Part{{Kind: Image, Source: output.get("image_url").escaped()}}
	}
	return readContent(nil, output, readItemPart)
}

func readItemPart(parts []Part, v value) []Part {
	switch kind := v.get("type").text(); {
	case strings.HasSuffix(kind, "text") || kind == "refusal":
		return append(parts, textPart(v.first("text", "refusal"), v.span()))
	case kind == "input_image":
		return append(parts, Part{Kind: Image, Source: v.first("image_url", "file_id").escaped(), Detail: v.get("detail").text(), whole: v.span()})
	case kind == "input_file":
		return append(parts, Part{Kind: File, Name: kind, Source: v.first("file_data", "file_url", "file_id").escaped(), whole: v.span()})
	case kind == "input_audio":
		return readChatPart(parts, v)
	case v.get("stdout").present():
		return append(parts, textPart(v.get("stdout"), span{}), textPart(v.get("stderr"), span{}))
	}
	return append(parts, opaquePart(v))
}
