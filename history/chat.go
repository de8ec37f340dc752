package history

var chatGrammar = grammar{
	path:     "/chat/completions",
	list:     "messages",
	textType: "text",
	fields: map[string]func(*Request, value){
		"model":           readModel,
		"max_tokens":      readMaxOutput,
		"tools":           readTools,
		"functions":       readTools,
		"tool_choice":     readChoice,
		"function_call":   readChoice,
		"response_format": readFormat,
		"max_completion_tokens": func(r *Request, v value) {
			r.CompletionTokens = true
			readMaxOutput(r, v)
		},
	},
	decode:  decodeChat,
	failure: openAIFailure,
}

func decodeChat(m *Message, v value) {
	m.Role, m.Name = roleNamed(v.get("role").text()), v.get("name").text()
	if m.Role == Tool {
		// A legacy function result has no id, and answers its call by name.
		id := v.first("tool_call_id", "name").text()
		m.Parts = []Part{{Kind: Result, ID: id, Parts: readContent(nil, v.get("content"), readChatPart)}}
		return
	}
	m.readOwnContent(v.get("content"), readChatPart)
	if m.Role != Assistant {
		return
	}
	for field := range v.children() {
		if field.is('n') {
			continue
		}
		switch string(field.key()) {
		case "refusal":
			m.Parts = append(m.Parts, textPart(field, span{}))
		case "reasoning_content", "reasoning":
			m.Parts = append(m.Parts, Part{Kind: Reasoning, Text: field.text()})
		case "reasoning_details", "thinking_blocks":
			m.Parts = append(m.Parts, Part{Kind: Reasoning, Signed: true, Sealed: len(field.raw()), whole: field.member()})
		}
	}
	if call := v.get("function_call"); call.present() {
		m.Parts = append(m.Parts, chatCall(call.get("name").text(), call))
	}
	for call := range v.get("tool_calls").children() {
		m.Parts = append(m.Parts, chatCall(call.get("id").text(), call.first("function", "custom")))
	}
}

func chatCall(id string, call value) Part {
	return Part{Kind: Call, ID: id, Name: call.get("name").text(), Text: arguments(call.first("arguments", "input"))}
}

// arguments reads a call's input, which is a string of JSON or the JSON itself.
func arguments(v value) string {
	if v.is('"') {
		return v.text()
	}
	return string(canonical(v.raw()))
}

func readChatPart(parts []Part, v value) []Part {
	if v.is('"') {
		return append(parts, textPart(v, v.span()))
	}
	switch kind := v.get("type").text(); kind {
	case "text", "refusal":
		return append(parts, textPart(v.get(kind), v.span()))
	case "image_url":
		image := v.get(kind)
		source := image
		if image.is('{') {
			source = image.get("url")
		}
		return append(parts, Part{Kind: Image, Source: source.escaped(), Detail: image.get("detail").text(), whole: v.span()})
	case "input_audio", "file", "audio_url", "video_url":
		source := v.get(kind).first("data", "file_data", "file_id", "url")
		return append(parts, Part{Kind: File, Name: kind, Source: source.escaped(), whole: v.span()})
	}
	// Gateways let Anthropic's blocks through in this dialect.
	return readBlock(parts, v)
}
