package recall

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// cues are phrases in lower case that show what a sentence is for. In one,
// ^ and $ stand for the start and the end of the sentence's words.
type cues []string

// requests ask to be told something again, with or without a question mark.
var requests = cues(list(`remind me what, remind me which, remind me who, remind me when, remind me where, remind me why,
	remind me how, remind me again, remind me whether, ^remind me of, ^remind me the, ^remind me about, ^remind me my,
	please remind me, can you remind me, could you remind me, do you remember, do you recall, can you recall,
	refresh my memory, tell me again, recap, i forget, i forgot what, i forgot which, i forgot the, i've forgotten,
	can't remember, can't recall, don't remember, don't recall, what did we, what did i, what we chose, what we decided,
	what we agreed,
	提醒我一下, 提醒一下我, 还记得, 還記得, 记不记得, 記不記得, 不记得, 不記得, 我忘了, 我忘记, 我忘記, 来着, 來著, 再说一遍, 再說一遍,
	再告诉我, 再告訴我, 回顾一下, 回顧一下,
	っけ$, 覚えていますか, 覚えてますか, 思い出させて, 思い出せ, 忘れてしま, 忘れました, 忘れちゃ, もう一度教えて, たか教えて,
	기억나, 다시 알려, 다시 말해, 뭐였,
	recuérdame, te acuerdas, no recuerdo,
	rappelle-moi, rappelez-moi, te souviens, souviens-tu, vous souvenez, j'ai oublié,
	erinnere mich, erinnerst du dich, erinnern sie sich, weißt du noch,
	me lembre, me lembra, lembre-me, lembra-me, você lembra, você se lembra,
	ricordami, ti ricordi, non ricordo,
	напомни, напомните, помнишь, помните, не помню`))

// references point back at the conversation, when they are in a question.
var references = cues(list(`remind me, ^remember, did we, did i, have we, had we, were we, we chose, we picked, we decided,
	we agreed, we settled, we discussed, we talked about, we said, i said, i told you, i mentioned, i gave you, you said,
	you told me, you mentioned, you suggested, you recommended, you proposed, you gave me, did you say, did you suggest,
	did you recommend, earlier, previously, last time, again$,
	提醒我, 之前, 刚才, 剛才, 上次, 先前, 前面, 说过, 說過, 提到, 提过, 提過,
	さっき, 先ほど, 先程, 以前, 前回, 覚えて, でしたか, ましたか,
	아까, 지난번, 기억,
	recuerdas, dijiste, dije, decidimos, elegimos, hablamos,
	avons-nous, tu as dit, tout à l'heure,
	haben wir, hatten wir, vorhin, nochmal,
	você disse, escolhemos,
	hai detto, abbiamo deciso, abbiamo scelto,
	ранее, мы решили, мы выбрали`))

// questionWords make a question of a sentence that has no question mark.
var questionWords = cues(list(`^tell me what, ^tell me which, ^tell me my, ^tell me the,
	吗$, 嗎$, 呢$, 什么, 什麼, 哪, 多少, ですか$, ますか$, たか$, でしょうか$, ませんか$, 나요$, 습니까$`))

// openings do the same for a sentence that has no full stop either.
var openings = cues(list(`^what is, ^what's, ^what was, ^what were, ^what did, ^which, ^when is, ^when was, ^when did,
	^where is, ^where was, ^where did, ^who is, ^who was, ^who did, ^why did, ^how did, ^how many, ^how much, ^how long`))

// pleasantries are the questions that people ask to be polite.
var pleasantries = cues(list(`how are you, how're you, how have you been, how've you been, how you doing, how is it going,
	how's it going, how are things, how is life, how's life, how is everything, how's everything, how was your, how's your,
	how is your, how about, what about you, what's up, what's new, what is new, anything new, you been up to,
	are you there, are you sure, what do you think, any thoughts, make sense, sound good, you know$,
	你好吗, 你好嗎, 最近怎么样, 最近怎麼樣, 最近好, 过得, 過得, 在吗, 在嗎, 你觉得呢, 元気, 調子はどう, いかがお過ごし, 잘 지내, 안녕,
	cómo estás, cómo está usted, qué tal, ça va, comment vas-tu, comment allez-vous, wie geht, tudo bem, como vai,
	come stai, come va, как дела, как поживаешь`))

// orders are instructions put politely as questions, unless they are to tell something.
var (
	orders = cues(list(`can you, could you, would you, will you, can we, could we, shall we,
		帮我, 幫我, ていただけ, てもらえ, てくれ, お願い`))
	telling = cues(list(`tell me, give me, show me, repeat, list, 告诉, 告訴, 教えて`))
)

// listener and firstPerson show whom a question is about.
var (
	listener    = cues(list(`you, your`))
	firstPerson = cues(list(`my, our, am i, was i, 我的, 我们, 我們, 私, 僕, mis, mon, mein, meine, meu, minha, mio, мой, моя`))
)

// timeWords ask when something happened.
var timeWords = cues(list(`when, how long, date, day, week, month, year,
	什么时候, 什麼時候, 哪天, いつ, 何日, 언제, cuándo, quand, wann, quando, когда`))

// framing speaks of the conversation and not of its subject, so it is not searched for.
var framing = cues(list(`remind, remember, recall, recap, refresh my memory, forget, forgot, forgotten, earlier, previously,
	last time, mention, mentioned, say, said, tell, told, discuss, discussed, talk about, talked about,
	提醒, 一下, 记得, 記得, 忘记, 忘記, 来着, 來著, 告诉, 告訴, 之前, 刚才, 剛才, 上次, 先前, 说过, 說過, 提到, 多少,
	思い出, 覚えて, 教えて, もう一度, さっき, 先ほど, 先程, 以前, 前回`))

// in reports whether text has any of the cues.
func (c cues) in(text string) bool {
	return slices.ContainsFunc(c, func(cue string) bool { return find(text, cue) >= 0 })
}

// remove returns text with a space in place of each cue.
func (c cues) remove(text string) string {
	for _, cue := range c {
		for i := find(text, cue); i >= 0; i = find(text, cue) {
			text = text[:i] + " " + text[i+len(cue):]
		}
	}
	return text
}

// find returns where phrase first is in text, other than inside a word, or -1.
func find(text, phrase string) int {
	for from := 0; ; {
		i := strings.Index(text[from:], phrase)
		if i < 0 {
			return -1
		}
		i += from
		if !joined(text[:i], phrase) && !joined(phrase, text[i+len(phrase):]) {
			return i
		}
		from = i + 1
	}
}

// joined reports whether one word runs from the end of a into the start of b.
func joined(a, b string) bool {
	last, _ := utf8.DecodeLastRuneInString(a)
	first, _ := utf8.DecodeRuneInString(b)
	return unicode.In(last, unicode.Latin, unicode.Cyrillic) && unicode.In(first, unicode.Latin, unicode.Cyrillic)
}
