package refusal

import (
	"net/http"
	"regexp"
	"strings"
)

// terms are the vocabulary of the rules, which write them in angle brackets.
var terms = strings.NewReplacer(
	// The model's capacity, named as such.
	"<window>", `(?:context[ -]?(?:window|length|size|limit|len)|(?:max|maximum|model|model's|available) context|n ?ctx|num ctx|`+
		`(?:max|maximum) (?:model|seq|sequence) len(?:gth)?|上下文)`,
	// What the client sent.
	"<input>", `(?:\b(?:prompts?|inputs?|messages?|conversation|history|context)\b|输入|提示词|对话|消息|请求)`,
	// What the client asked to get back.
	"<output>", `(?:outcap|(?:output|completion|new|generated) tokens?|max(?:imum)? output|输出)`,
	// Too much of something.
	"<over>", `(?:exceed|overflow|too (?:long|large|big|many|much)|(?:longer|larger|greater|more|bigger) than|over the|above the|beyond|`+
		`(?:not|n't|cannot) fit|>|must (?:be|have) (?:<|less|fewer|at most|shorter)|超过|超出|超长|超限|过长|太长|过多|大于)`,
	// Anything within the same sentence.
	"<then>", `(?:[^\n.]|\.\S)*?`,
	// A count, as a group.
	"<n>", `\b(\d+k?)(?:\.0)?\b`,
)

// rule compiles a pattern that matches any of the alternatives.
func rule(alternatives ...string) *regexp.Regexp {
	return regexp.MustCompile(terms.Replace(strings.Join(alternatives, "|")))
}

// spellings bring lower-case text to the form that the rules are written for, in order.
var spellings = []struct {
	from *regexp.Regexp
	to   string
}{
	// Links, tags, ids and stock phrases have words that would mislead.
	{rule(
		`https?://\S+|</?[a-z]\w*>|(?:request|trace)[ _]?id\W+[\w-]+`,
		`input validation error|(?:invalid|malformed) input|error message|'message':|context (?:deadline exceeded|cancell?ed)`,
	), " "},
	// Every name for the output cap becomes one word. "Max tokens", with a space, may be the window.
	{rule(`max_?(?:(?:completion|output|new)_?)?tokens(?:_to_sample)?`, `max_gen_len`, `max (?:completion|output|new) tokens`), "outcap"},
	{rule(`令牌`), "token"},
	{rule("[`\"]", `\B'`, `'\B`), ""},
	{rule(`[_ \t]+`), " "},
	// A lower bound is no excess.
	{rule(`(?:must|should) be (?:(?:greater|larger|longer|more) than|>=?)`), "must be at least"},
	{rule(`\b(\d{1,3}),(\d{3})(?:,(\d{3}))?\b`), "$1$2$3"},
}

func normalize(text string) string {
	text = strings.ToLower(text)
	for _, s := range spellings {
		text = s.from.ReplaceAllString(text, s.to)
	}
	return text
}

var (
	badSignature = rule(
		`(?:invalid|corrupt\w*|bad|expired) signature<then>thinking`,
		`thinking<then>signature<then>(?:invalid|not valid|mismatch|not match|verif)`,
		`(?:invalid|corrupt\w*) (?:thinking|thought)(?: block)? signature`,
		`invalid data in redacted thinking`,
		`(?:thinking|block)<then>bound to (?:a different|another)`,
	)

	// otherCause is a limit on time, money, memory or load, however much it says about tokens.
	otherCause = rule(
		`rate[ -]?limit|throttl|too many requests|quota|\b[tr]p[mdh]\b|please wait|retry after`,
		`(?:\bper[ -]|tokens ?/ ?|this )(?:sec|second|min|minute|hour|day|week|month)\b|hourly|daily|weekly|monthly`,
		`credits|balance\b|billing|afford|\bspend`,
		`out of memory|(?:available|insufficient|enough|gpu|system) memory|\b(?:oom|vram)\b|overloaded`,
		`限流|频率|每分钟|配额|额度|余额|并发`,
	)

	// overWindow names the window and says that it was passed.
	overWindow = rule(
		`<window><then>(?:<over>|is full|reached|not enough)`,
		`(?:<over>|reached|fills)<then><window>`,
		`<window>[^\n]*(?:however|but|whereas|your (?:request|prompt|input|messages)|you requested|leaves)\b[^\n]*\d`,
		`\d+ tokens?<then>\bbut\b<then><window>`,
		`(?:reduce|shorten) the length of (?:the|your) (?:input )?(?:messages|prompt)`,
		// A server that gives the output whatever room is left, and finds less than none.
		`outcap must be at least 1, got -\d`,
	)

	// overLength says that the input is too long without naming the window.
	overLength = rule(
		// "The prompt is too long."
		`<input><then>(?:too long|超长|过长|太长)|(?:request|sequence)(?: is)? too long`,
		`(?:prompt|input|context|conversation|history)(?: is| was)? (?:too (?:large|big)|longer than|does not fit)`,
		// The input, a measure of length and an excess, in any order.
		`<input><then>(?:tokens?|length|长度)<then><over>`,
		`(?:tokens?|length)<then><input><then><over>`,
		`(?:<input>|request)<then><over><then>(?:tokens?|length|长度)`,
		// An excess of tokens, whoever's they are.
		`(?:total|requested|number of|request|\d) tokens?<then><over>`,
		`tokens? ?(?:count|quantity|in request|数|总数|长度)<then><over>`,
		`too many (?:input |prompt |total )?tokens|<over><then>tokens? limit|<over>[^\n]*max[^\n]*\d tokens`,
		`tokens? limit (?:is |was )?exceeded|tokens limit reached|limit reached<then><input>|tokens of \d+ exceeded`,
		// A bare statement of the limit on input.
		`range of (?:input|prompt) length|at most \d+ (?:input|prompt) tokens|out ?of ?context|context (?:exceeded|overflow)`,
		`max(?:imum)? (?:allowed )?(?:prompt|input) (?:length|tokens|characters)(?: is| of|:)`,
		`(?:prompt|input) (?:is|has) \[*\d+\]* (?:tokens )?long`,
		// The cure.
		`(?:shorten|shorter) (?:the |your )?<input>|reduce (?:the |your )?<input> (?:length|tokens?)`,
	)

	// otherMeasure hints at a limit on something other than the history's tokens.
	otherMeasure = rule(
		`\b(?:bytes?|[kmg]i?b)\b|\d[kmg]i?b\b|字节`,
		`\b(?:string|array|list|items|pixels|dimensions?|pages|blocks|maxlength|url|stop sequences?|schema|enum|batch)\b`,
		`(?:many|number of|most|than|maximum of|\d) (?:tools|functions|images|image\(s\)|files|documents|messages|media)`,
		`\b(?:name|id|description|metadata|filename)\b<then>(?:<over>|length)`,
		`(?:image|audio|video|file|pdf)(?: input| data| size| length| duration)? (?:is |was )?<over>`,
		`(?:took|taking|takes|waited) too long|timed out|timeout|超时|时间|budget tokens`,
		`try again (?:later|in)|per-model limit|paid account|\busage\b`,
	)

	namesOutput = rule(`<output>`)
	namesInput  = rule(`\b(?:prompts?|inputs?|messages?|conversation|history|total|got -\d+)\b|输入|context length exceeded`)
	// overOutput has the output cap as the subject of the complaint.
	overOutput = rule(`(?:^|\n|[:.,-] |the |requested )<output>[ :=(\d)]*(?:is |must |should |cannot |can not )?(?:not |be )*(?:<over>|<|less|between)`)
	// addsOutput shows that the output was part of the sum.
	addsOutput = rule(
		`(?:\+|\bplus|\band|\bor|\bwith|including|加上|和|与) ?(?:the |your |number of |requested |specified |max(?:imum)? |\d+ )*<output>`,
		`<output>[ (\d)]*(?:\+|plus|and) (?:the )?<input>`,
		`prompt and (?:prediction|completion|response)|input and output`,
		`requested \d+ output tokens|max total tokens|outcap must be at least`,
	)
)

// saysTooLong reports whether normalized text refuses the input for its tokens.
// Wording that names the window is believed under any status, as gateways
// replace statuses. Vaguer wording must have no other explanation.
func saysTooLong(status int, text string, f figures) bool {
	if namesOutput.MatchString(text) && !namesInput.MatchString(text) {
		return false
	}
	if overWindow.MatchString(text) {
		return true
	}
	switch status {
	case http.StatusUnauthorized, http.StatusPaymentRequired, http.StatusTooManyRequests:
		return false
	}
	over := overLength.MatchString(text) || f.overflow() && strings.Contains(text, "token")
	outputAlone := overOutput.MatchString(text) && !addsOutput.MatchString(text)
	return over && !outputAlone && !otherMeasure.MatchString(text)
}
