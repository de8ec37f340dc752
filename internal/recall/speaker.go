package recall

import (
	"slices"
	"strings"
)

// speakers are those whom a question asks about by name.
type speakers struct {
	names []string // as messages give them
	roles []string // for messages that give none
	terms []string // the names, as search terms
}

func (s speakers) any() bool { return len(s.names)+len(s.roles) > 0 }

func (s speakers) wrote(m Source) bool {
	return slices.Contains(s.names, m.Name) || m.Name == "" && slices.Contains(s.roles, m.Speaker)
}

// named returns the speakers that q names, in no particular order.
func (x *Index) named(q question) speakers {
	var s speakers
	for name, called := range x.names {
		if called != "" && find(q.text, called) >= 0 {
			s.names = append(s.names, name)
			s.terms = append(s.terms, termsOf(called)...)
		}
	}
	for _, name := range q.names {
		if role := x.addressee(name); role != "" {
			s.roles = append(s.roles, role)
			s.terms = append(s.terms, termOf(name))
		}
	}
	return s
}

// addressee returns the role that the other side calls by name ("Thanks, Ana!"),
// or "". Most requests name no speakers, so this is all there is to go by.
func (x *Index) addressee(name string) string {
	const sample = 32
	uses, _ := x.usesOf(termOf(name))
	uses = uses[:min(len(uses), sample)]
	byUser, byAssistant := 0, 0
	for _, u := range uses {
		p := x.passages[u.passage]
		before, after, found := strings.Cut(x.text(p), name)
		switch {
		case !found, !strings.HasSuffix(before, ", ") && strings.IndexAny(after, ",!") != 0:
		case x.sources[p.source].Speaker == "user":
			byUser++
		default:
			byAssistant++
		}
	}
	switch enough := max(len(uses)*2/3, recurring); {
	case byUser >= enough:
		return "assistant"
	case byAssistant >= enough:
		return "user"
	}
	return ""
}

func firstName(name string) string {
	for w := range strings.FieldsFuncSeq(name, func(r rune) bool { return r == '_' || outsideName(r) }) {
		return lower(w)
	}
	return ""
}
