package digest

import (
	"fmt"
	"slices"
	"strings"
)

// standing lists words that mark a rule meant to last, in several languages.
var standing = strings.Split("always|never|must|don't|don’t|do not|make sure|remember|from now on|prefer|avoid|only use|instead|important|"+
	"不要|必须|务必|记住|始终|禁止|必ず|ないで|常に|覚えて|항상|반드시|siempre|nunca|sempre|toujours|jamais|immer|niemals|всегда|никогда", "|")

// Instructions quotes the user's messages word for word, in at most budget
// tokens. Those that read like standing rules are chosen first, then the
// newest. Of a long message only the start and the end are quoted, which is
// where people put the request around what they paste.
func Instructions(entries []Entry, budget int, count func(string) int) string {
	quotes := make([]string, len(entries))
	longest := max(budget*2/3, 320) // in bytes: about a sixth of the budget
	take := func(budget int, wanted func(string) bool) (spent int) {
		for i := len(entries) - 1; i >= 0 && budget-spent > 8; i-- {
			text := Abridge(strings.TrimSpace(entries[i].Text()), longest)
			if text == "" || quotes[i] != "" || !wanted(text) || repeatedIn(quotes[i+1:min(i+64, len(quotes))], text) {
				continue
			}
			quote := fmt.Sprintf("[%d] %s", entries[i].Number, text)
			if cost := count(quote) + 1; cost <= budget-spent {
				quotes[i], spent = quote, spent+cost
			} else {
				spent += 4 // so that the search for a last small one ends
			}
		}
		return spent
	}
	budget -= take(budget*2/3, func(text string) bool {
		text = strings.ToLower(text)
		return len(text) <= longest && slices.ContainsFunc(standing, func(word string) bool { return strings.Contains(text, word) })
	})
	take(budget, func(string) bool { return true })
	return strings.Join(slices.DeleteFunc(quotes, func(q string) bool { return q == "" }), "\n")
}

func repeatedIn(quotes []string, text string) bool {
	return slices.ContainsFunc(quotes, func(quote string) bool {
		_, said, _ := strings.Cut(quote, "] ")
		return said == text
	})
}
