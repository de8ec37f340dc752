package estimate

import (
	"strings"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/models"
	"github.com/pleat/pleat/internal/tokens"
)

// A family is a set of models that count text and frame a prompt alike. Its
// numbers are tokens, found by comparison with the counts that providers report.
type family struct {
	encoding *tokens.Encoding
	percent  int // the family's count of a text, over that of encoding

	request int // around the whole prompt, with the opening of the reply
	message int // around each message
	answer  int // more around an answer of the model's
	call    int // around a tool call and its result

	// typeScript says that tools and calls are written in OpenAI's way.
	// Otherwise they are JSON.
	typeScript bool
	// sharedSystem says that tools and the response format join the system
	// message, and need one of their own only if there is none.
	sharedSystem   bool
	tools          int // instructions that come with any tools
	responsesTools int // the same in the Responses API
	tool           int // around each tool
	forcedTool     int // more instructions when the model must call one
	format         int // instructions that come with a response schema
	thinking       int // instructions that come with a thinking budget

	// keepsThinking says that reasoning stays in the prompt after the turn ends.
	keepsThinking bool
}

var (
	// gpt4o also stands in for every model that is not known.
	gpt4o = family{encoding: tokens.O200k, percent: 100, request: 3, message: 4, call: 4, typeScript: true, sharedSystem: true, tools: 5, responsesTools: 3, format: 3}
	gpt4  = family{encoding: tokens.CL100k, percent: 100, request: 3, message: 4, call: 4, typeScript: true, sharedSystem: true, tools: 5, responsesTools: 3, format: 3}
	// OpenAI's reasoning models: the o series, and GPT-5 and later.
	oSeries = family{encoding: tokens.O200k, percent: 100, request: 2, message: 4, answer: 2, call: 10, typeScript: true, tools: 10, responsesTools: 9, format: 4}
	gpt5    = family{encoding: tokens.O200k, percent: 100, request: 2, message: 4, answer: 2, call: 10, typeScript: true, tools: 91, responsesTools: 9, format: 4}
	gptOSS  = family{encoding: tokens.O200k, percent: 100, request: 63, message: 4, answer: 2, call: 10, typeScript: true, tools: 27, responsesTools: 27}

	claude   = family{encoding: tokens.O200k, percent: 115, request: 3, message: 3, call: 60, tools: 300, tool: 25, format: 125, thinking: 29}
	claude45 = family{encoding: tokens.O200k, percent: 113, request: 3, message: 3, call: 60, tools: 497, tool: 16, forcedTool: 100, format: 125, thinking: 29, keepsThinking: true}
	claude47 = family{encoding: tokens.O200k, percent: 140, request: 6, message: 5, call: 70, tools: 680, tool: 20, forcedTool: 150, format: 180, keepsThinking: true}

	deepSeek = family{encoding: tokens.O200k, percent: 106, request: 2, message: 1, call: 38, tools: 204, tool: 22}
	gemini   = family{encoding: tokens.O200k, percent: 110, message: 1, call: 5}
	llama    = family{encoding: tokens.CL100k, percent: 100, request: 25, message: 5, call: 10, tools: 90, tool: 30}
	mistral  = family{encoding: tokens.O200k, percent: 108, request: 1, message: 2, call: 10, tools: 4, tool: 15}
	qwen     = family{encoding: tokens.O200k, percent: 104, request: 3, message: 5, call: 15, tools: 74, tool: 25}
	grok     = family{encoding: tokens.O200k, percent: 100, request: 100, message: 4, call: 18, tools: 100, tool: 20}
)

// in returns the family as it frames a prompt in one dialect. OpenAI's Responses
// API has shorter headings than Chat Completions, and no hidden instructions.
func (f family) in(d history.Dialect) family {
	if d == history.Responses && f.typeScript {
		f.tools, f.format, f.call, f.sharedSystem = f.responsesTools, 0, f.call+1, false
	}
	return f
}

func familyOf(name string) *family {
	switch models.Maker(name) {
	case models.OpenAI:
		return openAIFamily(name)
	case models.Anthropic:
		return claudeFamily(models.ClaudeVersion(name))
	case models.DeepSeek:
		return &deepSeek
	case models.Google:
		return &gemini
	case models.Meta:
		return &llama
	case models.Mistral:
		return &mistral
	case models.Alibaba:
		return &qwen
	case models.XAI:
		return &grok
	}
	return &gpt4o
}

func openAIFamily(name string) *family {
	version, name := models.GPTVersion(name), models.Canonical(name)
	switch {
	case !models.IsOpenAI(name):
		return &gptOSS
	case version >= 5:
		return &gpt5
	case version == 0:
		return &oSeries
	case version <= 4 && !strings.Contains(name, "gpt-4o"):
		return &gpt4
	}
	return &gpt4o
}

// claudeFamily takes a name without a version, such as an alias, for the newest.
func claudeFamily(version float64) *family {
	switch {
	case version >= 4.7 || version == 0:
		return &claude47
	case version >= 4.5:
		return &claude45
	}
	return &claude
}
