package reply

import (
	"cmp"
	"math"

	"github.com/go-json-experiment/json"
)

// Usage is the provider's count of one exchange, in tokens.
type Usage struct {
	// Input is the whole prompt, CacheRead and CacheWrite included.
	Input      int
	CacheRead  int
	CacheWrite int
	// Output includes reasoning.
	Output int
}

// usage returns what the reply has told so far.
func (m *meter) usage() Usage {
	timed := parse[timingsObject](m.timings).usage()
	u := cmp.Or(parse[usageObject](m.latest).usage(), timed)
	if u.Input == timed.Input {
		u.CacheRead = cmp.Or(u.CacheRead, timed.CacheRead)
	}
	// Anthropic's last count adds up the rounds of its own tool loops, while its
	// first is the prompt as sent. Gateways that cannot know yet open with 0 or 1.
	first := parse[usageObject](m.opening).usage()
	if first.Input > 1 && first.Input != u.Input {
		first.Output = max(first.Output, u.Output)
		return first
	}
	return u
}

// parse returns the zero T for an object that is missing or malformed.
func parse[T any](object []byte) (zero T) {
	if len(object) == 0 {
		return zero
	}
	var v T
	if json.Unmarshal(object, &v, lenient) != nil {
		return zero
	}
	return v
}

// A count is a number of tokens. Some servers write it with a decimal point.
type count float64

func (c count) int() int { return int(min(max(c, 0), math.MaxInt32)) }

// A usageObject has the fields of every dialect's usage.
type usageObject struct {
	// Chat Completions.
	Prompt        count        `json:"prompt_tokens"`
	Completion    count        `json:"completion_tokens"`
	Total         count        `json:"total_tokens"`
	PromptDetails cacheDetails `json:"prompt_tokens_details"`
	CacheHit      count        `json:"prompt_cache_hit_tokens"` // DeepSeek
	Cached        count        `json:"cached_tokens"`           // Moonshot, Together

	// Responses and Messages.
	Input        count         `json:"input_tokens"`
	Output       count         `json:"output_tokens"`
	InputDetails *cacheDetails `json:"input_tokens_details"`

	// Messages.
	CacheRead  count         `json:"cache_read_input_tokens"`
	CacheWrite count         `json:"cache_creation_input_tokens"`
	Iterations []usageObject `json:"iterations"`
}

type cacheDetails struct {
	Read  count `json:"cached_tokens"`
	Write count `json:"cache_write_tokens"`
}

func (o usageObject) usage() Usage {
	details := *cmp.Or(o.InputDetails, &o.PromptDetails)
	input, output := cmp.Or(o.Prompt, o.Input), cmp.Or(o.Completion, o.Output)
	read, write := cmp.Or(details.Read, o.CacheHit, o.Cached, o.CacheRead), cmp.Or(details.Write, o.CacheWrite)
	switch {
	case o.Prompt == 0 && o.InputDetails == nil, input < read+write:
		input += read + write // Anthropic counts them apart, as do some gateways to it.
	case input > 0:
		output = max(output, o.Total-input) // xAI and Gemini count reasoning only in the total.
	}
	u := Usage{Input: input.int(), CacheRead: read.int(), CacheWrite: write.int()}
	if len(o.Iterations) > 0 {
		u = cmp.Or(o.Iterations[0].usage(), u) // The first round read the prompt as sent.
	}
	u.Output = output.int()
	return u
}

// A timingsObject is what llama.cpp sends even when usage was not asked for.
type timingsObject struct {
	Cached    *count `json:"cache_n"`
	Evaluated count  `json:"prompt_n"`
	Predicted count  `json:"predicted_n"`
}

func (o timingsObject) usage() Usage {
	if o.Cached == nil {
		return Usage{Output: o.Predicted.int()} // Older servers leave the cached part of the prompt untold.
	}
	return Usage{Input: (*o.Cached + o.Evaluated).int(), CacheRead: o.Cached.int(), Output: o.Predicted.int()}
}
