package models

import "strings"

const (
	digits  = "0123456789"
	letters = "abcdefghijklmnopqrstuvwxyz"
	// maxName is longer than any real name. It bounds the work that one can cause.
	maxName = 256
)

var dashes = strings.NewReplacer(".", "-", "_", "-", " ", "-", ":", "-")

// Canonical returns one spelling for the many that hosts give a model: in lower
// case, with dashes between words, and without what only says where it runs.
//
//	openai/gpt-4.1:online           gpt-4-1
//	ft:gpt-4o-mini:acme::9a8b       gpt-4o-mini
//	us.anthropic.claude-opus-4-7    claude-opus-4-7
//	claude-sonnet-4@20250514        claude-sonnet-4
//	gpt-oss:20b                     gpt-oss-20b
func Canonical(name string) string {
	if len(name) > maxName {
		return ""
	}
	name = strings.ToLower(name[strings.LastIndexByte(name, '/')+1:])
	name = strings.TrimPrefix(name, "ft:")
	name, _, _ = strings.Cut(name, "@")
	if untagged, tag, ok := strings.Cut(name, ":"); ok && !isSize(tag) {
		name = untagged
	}
	// Bedrock puts a region and a vendor first, and "deepseek.r1" needs its vendor.
	for {
		word, rest, _ := strings.Cut(name, ".")
		if rest == "" || !only(rest[:1], letters) || !only(word, letters+"-") || word == DeepSeek {
			return dashes.Replace(name)
		}
		name = rest
	}
}

// isSize reports whether tag starts with a number of parameters, as "8b-q4" does.
func isSize(tag string) bool {
	unit := strings.TrimLeft(tag, digits+".x")
	return unit != tag && strings.HasPrefix(unit, "b")
}

// Base returns a canonical name without the last word that marks a snapshot or
// a build: a date, "latest", a revision or a quantisation. If there is none, it
// returns "".
func Base(name string) string {
	const isoDate = "-2006-01-02"
	if i := len(name) - len(isoDate); i > 0 && strings.HasPrefix(name[i:], "-20") && only(name[i:], digits+"-") {
		return name[:i]
	}
	i := strings.LastIndexByte(name, '-')
	if i < 0 {
		return ""
	}
	switch word := name[i+1:]; word {
	case "latest", "v1", "v2", "fp8", "fp16", "bf16", "awq", "gguf":
		return name[:i]
	default:
		if len(word) >= 3 && only(word, digits) {
			return name[:i]
		}
	}
	return ""
}

func only(s, set string) bool {
	return s != "" && strings.Trim(s, set) == ""
}

// The makers that [Maker] knows, under their models.dev provider ids.
const (
	Alibaba    = "alibaba"
	Anthropic  = "anthropic"
	Cohere     = "cohere"
	DeepSeek   = "deepseek"
	Google     = "google"
	Meta       = "llama"
	MiniMax    = "minimax"
	Mistral    = "mistral"
	Moonshot   = "moonshotai"
	OpenAI     = "openai"
	Perplexity = "perplexity"
	XAI        = "xai"
	ZAI        = "zai"
)

// makers is keyed by the letters that a name starts with.
var makers = map[string]string{
	"qwen": Alibaba, "qwq": Alibaba, "qvq": Alibaba,
	"claude":   Anthropic,
	"command":  Cohere,
	"deepseek": DeepSeek,
	"gemini":   Google, "gemma": Google,
	"llama": Meta, "meta": Meta,
	"minimax": MiniMax,
	"mistral": Mistral, "mixtral": Mistral, "ministral": Mistral, "magistral": Mistral,
	"codestral": Mistral, "devstral": Mistral, "pixtral": Mistral, "voxtral": Mistral,
	"kimi": Moonshot,
	"gpt":  OpenAI, "chatgpt": OpenAI, "codex": OpenAI,
	"sonar": Perplexity,
	"grok":  XAI,
	"glm":   ZAI,
}

// Maker returns who made the named model, or "" if the name does not say.
func Maker(name string) string {
	name = Canonical(name)
	rest := strings.TrimLeft(name, letters)
	word := name[:len(name)-len(rest)]
	if word == "o" && rest != "" && only(rest[:1], digits) {
		return OpenAI
	}
	return makers[word]
}

// IsOpenAI reports whether name is a model that only OpenAI's own service runs,
// which leaves out gpt-oss.
func IsOpenAI(name string) bool {
	return Maker(name) == OpenAI && !strings.HasPrefix(Canonical(name), "gpt-oss")
}

// ClaudeVersion returns the version in the name of a Claude model, such as 3.5
// for claude-3-5-haiku-20241022, or zero.
func ClaudeVersion(name string) float64 {
	_, rest, _ := strings.Cut(Canonical(name), "claude-")
	return leadingVersion(strings.TrimLeft(rest, letters+"-"))
}

// GPTVersion returns the version in the name of a GPT model, such as 4 for
// gpt-4o, or zero.
func GPTVersion(name string) float64 {
	_, rest, _ := strings.Cut(Canonical(name), "gpt-")
	return leadingVersion(rest)
}

// leadingVersion reads "4", "4-5" or Azure's "35" from the start of s.
func leadingVersion(s string) float64 {
	isDigit := func(i int) bool { return i < len(s) && only(s[i:i+1], digits) }
	switch {
	case !isDigit(0):
		return 0
	case isDigit(1):
		return float64(10*(s[0]-'0')+s[1]-'0') / 10
	case isDigit(2) && s[1] == '-' && !isDigit(3):
		return float64(10*(s[0]-'0')+s[2]-'0') / 10
	}
	return float64(s[0] - '0')
}

// BindsThinking reports whether the model signs each thinking block together
// with all that came before it, so that changing the history voids the block.
// Fable and Mythos do from version 5.1, and other Claude models from 5.5.
func BindsThinking(name string) bool {
	version := ClaudeVersion(name)
	name = Canonical(name)
	if strings.Contains(name, "fable") || strings.Contains(name, "mythos") {
		return version >= 5.1
	}
	return version >= 5.5
}
