package recall

import "strings"

// particles are the Chinese characters that carry grammar and no subject.
const particles = "的了吗嗎呢吧啊呀是我你您他她它们們这這那哪什么麼怎谁誰何和与與在有个個把被就都也还還很请請"

// stopWords say nothing of what a text is about.
var stopWords = set(`a about above after again against all also am an and any anything are aren't as at be because been
	before being below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't done down
	during each else ever few for from further had hadn't has hasn't have haven't having he he'd he'll her here hers herself
	him himself his how i i'd i'll i'm i've if in into is isn't it it'll its itself just let me might more most much must my
	myself no nor not now of off on once only or other our ours ourselves out over own really same shall she she'd she'll
	should shouldn't so some something such than that that'd the their theirs them themselves then there these they they'd
	they'll they're they've this those through to too under until up us very was wasn't we we'd we'll we're we've were
	weren't what when where which while who whom whose why will with won't would wouldn't you you'd you'll you're you've
	your yours yourself yourselves`)

// baseForms maps the English forms that a stemmer cannot reach to their base.
var baseForms = forms(`become became, begin began begun, break broke broken, bring brought, build built, buy bought,
	catch caught, choose chose chosen, come came, draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten,
	fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, forget forgot forgotten,
	freeze froze frozen, get got gotten, give gave given, go went gone goes, grow grew grown, hear heard, hide hid hidden,
	hold held, keep kept, know knew known, lead led, learn learnt, lend lent, lose lost, make made, mean meant, meet met,
	pay paid, ride rode ridden, run ran, say said, see saw seen, sell sold, send sent, shoot shot, show shown,
	sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen,
	swim swam swum, take took taken, teach taught, tell told, think thought, throw threw thrown, understand understood,
	wake woke woken, wear wore worn, win won, write wrote written,
	child children, foot feet, man men, mouse mice, person people, tooth teeth, woman women`)

// cues are the ways to point back at the conversation.
var cues = list(`remind me what, remind me of the, do you remember, do you recall, what did we, what did i, what did you,
	提醒我, 还记得, 之前, 覚えて, でしたっけ`)

func set(words string) map[string]bool {
	m := map[string]bool{}
	for w := range strings.FieldsSeq(words) {
		m[w] = true
	}
	return m
}

// list splits comma-separated phrases.
func list(phrases string) []string {
	l := strings.Split(phrases, ",")
	for i := range l {
		l[i] = strings.TrimSpace(l[i])
	}
	return l
}

// forms maps each word of the comma-separated groups to the first of its group.
func forms(groups string) map[string]string {
	m := map[string]string{}
	for _, group := range list(groups) {
		words := strings.Fields(group)
		for _, w := range words[1:] {
			m[w] = words[0]
		}
	}
	return m
}
