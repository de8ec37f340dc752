package refusal

import (
	"regexp"
	"strconv"
	"strings"
)

// A figure outside these bounds is no model's window.
const (
	minWindow = 64
	maxFigure = 100_000_000
)

// link is what may stand between the name of a limit and its figure. "By" may
// not: what follows it is the excess.
const link = `(?:[ :=(\[,（：]|\b(?:the|this|a|of|is|to|or|equal|only|for|model|model's|allowed|supported|configured|available|` +
	`max|maximum|total|number|input|prompt|context|window|length|len|size|limit|tokens?)\b|模型|的|了|最大|长度|限制|上限|窗口|输入|为|是)*`

var (
	// windowFigures introduce a limit. All that match must agree.
	windowFigures = []*regexp.Regexp{
		rule(`(?:<window>|\b(?:max|maximum|limit)\b|最大|上限|限制)` + link + `<n>`),
		rule(`(?:exceed\w*|(?:longer|larger|greater|less|fewer|more) than|at most|up to|[<>]=?|超过|超出)` + link + `<n>`),
		rule(`<n>[ -](?:tokens? )?(?:maximum|limit|<window>)`),
		rule(`<window> (?:of|for) \S+ is <n>`),
		rule(`length should be \[\d+, ?<n>\]`),
		rule(`only <n> (?:tokens )?(?:is|are) (?:supported|allowed)`),
	}
	// notWindowAfter follows a figure in another unit, or one that is itself too large.
	notWindowAfter = rule(`^[)\]]? ?(?:char|byte|[kmg]i?b\b|word|字|个字|\.\d|\+|<output>|(?:tokens?\)?,? )?(?:is |was |which )?(?:exceed|(?:longer|larger|greater) than|too |>))`)
	// notWindowBefore precedes a limit on something else, or the size that was sent.
	notWindowBefore = rule(`(?:output|completion|current|your|requested|actual|estimated|当前) ?(?:tokens? )?$`)
	// errorCode is a bracketed figure that may as well be a code, unless the text speaks of tokens.
	errorCode = rule(`exceeds limit \(\d+\)`)
	// inCharacters marks a text whose figures are not tokens unless it says so.
	inCharacters = rule(`\bchar(?:acter)?s\b|字符`)

	outputFigures = []*regexp.Regexp{
		rule(`<n> (?:tokens )?(?:in|for) the (?:completion|output)`),
		rule(`\d \+ <n>\)? ?[>=]`),
		rule(`(?:requested|and) <n> <output>`),
		rule(`(?:outcap|requested output tokens)(?: is too large| of| is)?[ :=(]+<n>`),
	}

	// promptFigures count the prompt alone.
	promptFigures = []*regexp.Regexp{
		rule(`(?:nprompttokens=|n keep: |keep the first |resulted in )<n>`),
		rule(`<n> \+ \d+\)? ?[>=]`),
		rule(`<n> (?:inputs?|prompt) tokens`),
		rule(`(?:prompt|input|messages|request|conversation) (?:contains|contained|has|have|had) <n>`),
		rule(`(?:^|\n|[^m] )(?:the |your )?(?:prompt|input)(?: is too long| too long| tokens?| count| length| size| is| of)*[ :=(\[]+(?:length )?<n>`),
		rule(`number of (?:input |prompt )?tokens[ (]+<n>`),
	}
	// totalFigures count all that was checked against the window.
	totalFigures = []*regexp.Regexp{
		rule(`requested(?: about| a total of| tokens)?[ :(]+<n>`),
		rule(`(?:current length is|given:|will take) <n>`),
	}
	// notCount marks a count that is a lower bound, or in another unit.
	notCount = rule(`at least \d+ (?:input |prompt )?tokens`, `\d char`, `个?字符`)
)

// statedWindow returns the limit that text states, or zero if it states none or several.
func statedWindow(text string) int {
	if !strings.Contains(text, "token") {
		if inCharacters.MatchString(text) {
			return 0
		}
		text = errorCode.ReplaceAllString(text, "")
	}
	window := 0
	for _, re := range windowFigures {
		for _, at := range re.FindAllStringSubmatchIndex(text, -1) {
			n := parseFigure(text[at[2]:at[3]])
			if n < minWindow || notWindowAfter.MatchString(text[at[1]:]) || notWindowBefore.MatchString(text[max(0, at[0]-20):at[0]]) {
				continue
			}
			if window != 0 && window != n {
				return 0
			}
			window = n
		}
	}
	return window
}

// statedInput returns the provider's count of the prompt, or zero.
func statedInput(text string, output int, countsOutput bool) int {
	if notCount.MatchString(text) {
		return 0
	}
	total := firstFigure(totalFigures, text)
	if output > 0 && total > output && !strings.Contains(text, "given:") {
		return total - output // This takes in tools and images, which some list apart.
	}
	if n := firstFigure(promptFigures, text); n > 0 {
		return n
	}
	if countsOutput {
		return 0
	}
	return total
}

func firstFigure(rules []*regexp.Regexp, text string) int {
	for _, re := range rules {
		if m := re.FindStringSubmatch(text); m != nil {
			return parseFigure(m[1])
		}
	}
	return 0
}

// parseFigure reads "8192" or "128k", taking the smaller meaning of k. It
// returns zero for a figure too large to be a count of tokens.
func parseFigure(s string) int {
	n, err := strconv.Atoi(strings.Replace(s, "k", "000", 1))
	if err != nil || n > maxFigure {
		return 0
	}
	return n
}
