package proxy_test

import (
	"fmt"
	"strings"

	"github.com/pleat/pleat/internal/fake"
)

const (
	chatPath  = "/v1/chat/completions"
	helloBody = `{"model":"m","messages":[{"role":"user","content":"hello"}]}`
)

// filler is about n tokens of prose with no exact value in it.
func filler(n int) string { return strings.Repeat("plain words go here. ", n/5) }

// smallTalk adds rounds of about 200 tokens each.
func smallTalk(c *fake.Conversation, rounds int) {
	for range rounds {
		c.Add(fake.Assistant(fmt.Sprint(filler(150), len(c.Messages))), fake.User(fmt.Sprint(filler(50), len(c.Messages))))
	}
}

func opening(task string) *fake.Conversation {
	return &fake.Conversation{System: "Be brief.", Messages: []fake.Message{fake.User(task)}}
}

// talkOf returns a conversation of about n tokens.
func talkOf(n int) *fake.Conversation {
	c := opening("Plan a trip.")
	smallTalk(c, n/200)
	return c
}
