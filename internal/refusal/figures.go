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
	`max|maximum|total|number|num|just|sequence|input|prompt|context|window|length|len|size|limit|tokens?)\b|模型|的|了|最大|长度|限制|上限|窗口|输入|token数?|为|是)*`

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
	notWindowAfter = rule(`^[)\]]? ?(?:char|byte|[kmg]i?b\b|word|字|个字|\.\d|\+|<output>|(?:tokens?\)?,? )?(?:is |was |which )?(?:exceed|(?:longer|larger|greater) than|must |should |too |>))`)
	// notWindowBefore precedes a limit on something else, or the size that was sent.
	notWindowBefore = rule(`(?:output|completion|current|your|requested|actual|estimated|当前) ?(?:tokens? )?$`)
	// errorCode is a bracketed figure that may as well be a code, unless the text speaks of tokens.
	errorCode = rule(`exceeds limit \(\d+\)`)
	// inCharacters marks a text whose figures are not tokens unless it says so.
	inCharacters = rule(`\bchar(?:acter)?s\b|字符`)

	outputFigures = []*regexp.Regexp{
		rule(`<n> (?:tokens )?(?:in|for) the (?:completion|output)`),
		rule(`\+ <n>(?:\)? ?[>=]| completion| output)`),
		rule(`(?:requested|and|asks for) <n> <output>`),
		rule(`(?:outcap|requested output tokens)(?: is too large| of| is)?(?:[ :(]+|=)<n>`),
	}

	// promptFigures count the prompt alone.
	promptFigures = []*regexp.Regexp{
		rule(`(?:nprompttokens=|n keep: |keep the first |resulted in )<n>`),
		rule(`<n> (?:\+ \d+\)? ?[>=]|(?:prompt|input) \+)`),
		rule(`<n> (?:inputs?|prompt) tokens`),
		rule(`(?:prompt|input|messages|request|conversation) (?:contains|contained|has|have|had) <n>`),
		rule(`(?:\bprompt|\binput|输入)(?: is too long| too long| ?tokens?| count| length| size| is| of|数|长度)*[ :=(\[]+(?:length )?<n>`),
		rule(`number of (?:input |prompt )?tokens[ (]+<n>`),
	}
	// totalFigures count all that was checked against the window.
	totalFigures = []*regexp.Regexp{
		rule(`requested(?: about| a total of| tokens)?[ :(]+<n>`),
		rule(`(?:current length is|given:|will take|received|supplied|\bgot)[ :=]<n>`),
		rule(`<n>\)? (?:tokens )?(?:>|exceeds)`),
	}
	// inputLimit would pass for a count of the input.
	inputLimit = rule(`\b(?:max|maximum|allowed|model) (?:input|prompt)|最大输入|at most \d+`)
	// notCount marks a count that is a lower bound, or in another unit.
	notCount = rule(`at least \d+ (?:input |prompt )?tokens`, `\d char`, `个?字符`)
)

// figures are the numbers that an error states, each zero if it does not.
type figures struct {
	window, input, output int
	countsOutput          bool
}

func readFigures(text string) figures {
	output := firstFigure(outputFigures, text)
	f := figures{window: statedWindow(text, output), output: output, countsOutput: output > 0 || addsOutput.MatchString(text)}
	f.input = f.statedInput(text)
	return f
}

// outputFillsWindow reports that no history is short enough.
func (f figures) outputFillsWindow() bool { return f.window > 0 && f.output >= f.window }

// overflow reports that the numbers tell of an overflow, whatever the words.
func (f figures) overflow() bool { return f.window > 0 && f.input > 0 && f.input+f.output > f.window }

// statedWindow returns the limit that text states, or zero if it states none or several.
func statedWindow(text string, output int) int {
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
			if window == 0 {
				window = n
			} else if n != window && n != window-output { // Some also say what the output leaves.
				return 0
			}
		}
	}
	return window
}

// statedInput returns the provider's count of the prompt, or zero.
func (f figures) statedInput(text string) int {
	if notCount.MatchString(text) {
		return 0
	}
	text = inputLimit.ReplaceAllString(text, "limit")
	total := firstFigure(totalFigures, text)
	if f.output > 0 && total > f.output && !strings.Contains(text, "given:") {
		return total - f.output // This takes in tools and images, which some list apart.
	}
	if n := firstFigure(promptFigures, text); n > 0 {
		return n
	}
	if f.countsOutput {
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
