package recall

import (
	"strings"
	"testing"
)

func TestQuestionsAndRemindersAsk(t *testing.T) {
	for _, message := range []string{
		"Which port does the staging database use?",
		"which port does staging use",
		"Remind me what we chose.",
		"OK. Remind me of the door code",
		"I can’t remember the name of that hotel.",
		"Thanks! What is my booking reference?",
		"Can you tell me the invoice number?",
		"Which library did you use for parsing?",
		"Is the appointment with Dr. Osei on a Monday?",
		"We picked a port for staging. Do you remember?",
		"[2025-03-04 09:12] Where is the spare key?",
		"The tiles came today and the plumber is booked, so the kitchen is nearly done. " +
			"It has been a long month. Which grout did we settle on? I want to order it tonight.",
		"我们用的是哪个数据库",
		"提醒我一下预算。",
		"会議は何時からですか。",
		"予約番号をもう一度教えて",
		"예약 번호가 뭐였지",
		"Recuérdame el nombre del hotel.",
		"Rappelle-moi le code de la porte.",
		"Welchen Port haben wir gewählt?",
		"Напомни номер заказа.",
	} {
		if !Asks(message) {
			t.Errorf("Asks(%q) = false", message)
		}
	}
}

func TestOtherMessagesDoNotAsk(t *testing.T) {
	for kind, messages := range map[string][]string{
		"nothing": {"", "?", "Really?", "Why is that?", "Do you remember?"},
		"small talk": {
			"How have you been?", "Hi! How was your weekend?", "Does that make sense?",
			"I spent Sunday repotting the tomatoes and it was lovely. Any plans for the garden?",
			"Nice! Do you go sailing on the lake often?",
			"你好，最近怎么样？", "お元気ですか？", "¿Qué tal el día?", "Wie geht es dir heute?",
		},
		"statement": {
			"These hills remind me of home.", "What is left is the roof.", "Recapture the flag.",
			"See https://example.com/search?q=tiles for prices.",
		},
		"instruction": {
			"Remind me to water the plants.", "Can you rename the parser?", "提醒我明天开会", "部屋を予約していただけますか。",
		},
		"paste": {
			"Why does this fail?\n```go\nx := y\n```",
			"if (a[i] > b[i]) { return c ? d : e; } // why?",
			strings.Repeat("WARN cache miss, did we warm it?\n", 12),
			strings.Repeat("The quarter went well. ", 100) + "What did we decide?",
		},
	} {
		for _, message := range messages {
			if Asks(message) {
				t.Errorf("%s: Asks(%.60q) = true", kind, message)
			}
		}
	}
}
