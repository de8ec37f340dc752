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
	cl100k  bool // text is counted in cl100k, not o200k
	percent int  // the family's count of a text, over that encoding's

	request int // around the whole prompt, with the opening of the reply
	message int // around each message
	answer  int // more around what the model said
	call    int // around a tool call and its result
	tool    int // around each tool's definition

	// Instructions that the provider adds.
	tools          int // with any tools
	responsesTools int // the same, in OpenAI's Responses API
	forcedTool     int // when the model must call a tool
	format         int // with a response schema
	thinking       int // with a thinking budget

	// typeScript says that tools and calls are written in OpenAI's way.
	// Otherwise they are JSON.
	typeScript bool
	// sharedSystem says that tools and the response schema join the system
	// message, and need one of their own only if there is none.
	sharedSystem bool
	// keepsThinking says that reasoning stays in the prompt after its turn.
	keepsThinking bool
}

var (
	// gpt4o also stands in for every model that is not known.
	gpt4o   = family{percent: 100, request: 3, message: 4, call: 4, tools: 5, responsesTools: 3, format: 3, typeScript: true, sharedSystem: true}
	gpt4    = gpt4o.with(func(f *family) { f.cl100k = true })
	oSeries = family{percent: 100, request: 2, message: 4, answer: 2, call: 10, tools: 10, responsesTools: 9, format: 4, typeScript: true}
	gpt5    = oSeries.with(func(f *family) { f.tools = 91 })
	gpt56   = gpt5.with(func(f *family) { f.keepsThinking = true })
	gptOSS  = oSeries.with(func(f *family) { f.request, f.tools, f.responsesTools = 63, 27, 27 })

	claude   = family{percent: 115, request: 3, message: 3, call: 60, tool: 25, tools: 300, format: 125, thinking: 29}
	claude45 = family{percent: 113, request: 3, message: 3, call: 60, tool: 16, tools: 497, forcedTool: 100, format: 125, thinking: 29, keepsThinking: true}
	claude47 = family{percent: 140, request: 6, message: 5, call: 70, tool: 20, tools: 680, forcedTool: 150, format: 180, keepsThinking: true}

	deepSeek = family{percent: 106, request: 2, message: 1, call: 38, tool: 22, tools: 204}
	gemini   = family{percent: 110, message: 1, typeScript: true}
	grok     = family{percent: 100, request: 100, message: 4, call: 18, tool: 20, tools: 100}
	llama    = family{percent: 100, request: 25, message: 5, call: 10, tool: 20, tools: 60, cl100k: true}
	mistral  = family{percent: 108, request: 10, message: 2, call: 10, tool: 15, tools: 4}
	// qwen's chat template is much like GLM's and MiniMax's.
	qwen = family{percent: 104, request: 3, message: 5, call: 15, tool: 25, tools: 74}
)

func (f family) with(change func(*family)) family {
	change(&f)
	return f
}

func (f family) encoding() *tokens.Encoding {
	if f.cl100k {
		return tokens.CL100k
	}
	return tokens.O200k
}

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
	case models.Alibaba, models.ZAI, models.MiniMax:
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
	case version >= 5.6:
		return &gpt56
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
