package recall

import "strings"

// particles are the Chinese characters that carry grammar and no subject.
const particles = "的了吗嗎呢吧啊呀是我你您他她它们們这這那哪什么麼怎谁誰何和与與在有个個把被就都也还還很请請"

// stopWords say nothing of what a text is about. Those of languages other than
// English are the commonest few that are not also English words.
var stopWords = set(`a about above after again against all also am an and any anything are aren't as at be because been
	before being below between both but by can can't cannot could couldn't did didn't do does doesn't doing don't done down
	during each else ever few for from further had hadn't has hasn't have haven't having he he'd he'll her here hers herself
	him himself his how i i'd i'll i'm i've if in into is isn't it it'll its itself just let many me might more most much must
	my myself no nor not now of off on once only or other our ours ourselves out over own please really same shall she she'd
	she'll should shouldn't so some something such than that that'd the their theirs them themselves then there these they
	they'd they'll they're they've this those through to too under until up us very was wasn't we we'd we'll we're we've were
	weren't what when where which while who whom whose why will with won't would wouldn't you you'd you'll you're you've
	your yours yourself yourselves
	al cómo cuál cuándo cuánto de del dónde el en es está estás fue la las lo los mi para por que qué quién se su tu un una y
	à au avons ce des du est et était il je le les mon nous où quand quel quelle qui quoi sur une vous
	das dem der ein eine für haben ich ist mein meine mit und wann welche welchen welcher wer wie wir wo zu
	com como da é em eu foi meu minha o onde qual quando quem uma você
	abbiamo che di è mio quale
	а был была было в вы где и как какая какой когда кто мой моя мы на не о по с ты у что это я`)

// baseForms maps English words to another that a question may use for them:
// the forms that a stemmer cannot reach, and the ways to speak of a decision.
var baseForms = forms(`become became, begin began begun, break broke broken, bring brought, build built, buy bought,
	catch caught, come came, draw drew drawn, drink drank drunk, drive drove driven, eat ate eaten,
	fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, forget forgot forgotten,
	freeze froze frozen, get got gotten, give gave given, go went gone goes, grow grew grown, hear heard, hide hid hidden,
	hold held, keep kept, know knew known, lead led, learn learnt, lend lent, lose lost, make made, mean meant, meet met,
	pay paid, ride rode ridden, run ran, say said, see saw seen, sell sold, send sent, shoot shot, show shown,
	sing sang sung, sit sat, sleep slept, speak spoke spoken, spend spent, stand stood, steal stole stolen,
	swim swam swum, take took taken, teach taught, tell told, think thought, throw threw thrown, understand understood,
	wake woke woken, wear wore worn, win won, write wrote written,
	child children, foot feet, man men, mouse mice, person people, tooth teeth, woman women,
	choose chose chosen choice decide decided decision pick picked opt opted settle settled agreed let's`)

// titles end in a full stop that does not end a sentence.
var titles = set(`Dr. Mr. Mrs. Ms. Prof. St. Mt. Jr. Sr. vs.`)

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
