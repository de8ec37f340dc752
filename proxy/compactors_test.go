package proxy_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/fake"
)

type compactorFunc func(compaction.Input) ([]json.RawMessage, error)

func (f compactorFunc) Compact(_ context.Context, in compaction.Input) ([]json.RawMessage, error) {
	return f(in)
}

const storySoFar = `{"role":"user","content":"The story so far."}`

func TestWebhookReplacesTheHistoryOnce(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		url, calls := s.service(http.StatusOK, `{"messages": [`+storySoFar+`]}`)
		s.start("steps: [{webhook: {url: %q, headers: {X-Key: own}}}]", url)
		conv := longChat()
		s.sendFolded(conv, "The story so far.")
		if call := s.provider.Last(); call.System != conv.System || !call.Contains(conv.Messages[len(conv.Messages)-1].Text) {
			s.Error("the system prompt or the newest message was lost")
		}
		conv.Add(fake.Assistant("Done."), fake.User("Thanks."))
		s.sendFolded(conv, "The story so far.")

		in, header := onlyCall[compaction.Input](s, calls)
		if string(in.Dialect) != string(s.dialect) || in.TargetTokens <= 0 || in.TargetTokens >= scenarioLimit ||
			len(in.Messages) != len(conv.Messages)-4 || header.Get("X-Key") != "own" {
			s.Errorf("%d of %d messages in %s with target %d, headers %v", len(in.Messages), len(conv.Messages), in.Dialect, in.TargetTokens, header)
		}
	})
}

func TestFailedWebhookGivesWayToTheNextStep(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		url, _ := s.service(http.StatusBadGateway, "")
		s.start(`steps: [{webhook: {url: "%s?key=hunter2"}}, summarize]`, url)
		header := s.sendFolded(longChat(), fake.SummaryMark)
		if log := s.log.String(); header.Get("X-Pleat-Degraded") == "" || !strings.Contains(log, "status 502") || strings.Contains(log, "hunter2") {
			s.Errorf("headers %v, log:\n%s", header, log)
		}
	})
}

func TestGoCompactorIsUsedByName(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		s.compactors = map[string]compaction.Compactor{"story": compactorFunc(func(compaction.Input) ([]json.RawMessage, error) {
			return []json.RawMessage{[]byte(storySoFar)}, nil
		})}
		s.start("steps: [story]")
		conv := fake.AgentHistory(1, scenarioLimit*2)
		if steps := s.compact(conv, "", "").Steps; !slices.Equal(steps, []string{"story"}) {
			s.Errorf("steps = %q", steps)
		}
		s.sendFolded(conv, "The story so far.")
	})
}

func TestBadCompactorResultKeepsTheHistory(t *testing.T) {
	user := json.RawMessage(storySoFar)
	returns := func(pick func(in []json.RawMessage) []json.RawMessage) compactorFunc {
		return func(in compaction.Input) ([]json.RawMessage, error) { return pick(in.Messages), nil }
	}
	for name, compactor := range map[string]compactorFunc{
		"error":    func(compaction.Input) ([]json.RawMessage, error) { return []json.RawMessage{user}, errors.New("no") },
		"panic":    func(compaction.Input) ([]json.RawMessage, error) { panic("no") },
		"nothing":  returns(func([]json.RawMessage) []json.RawMessage { return nil }),
		"not JSON": returns(func([]json.RawMessage) []json.RawMessage { return []json.RawMessage{user[:20]} }),
		"two in one": returns(func([]json.RawMessage) []json.RawMessage {
			return []json.RawMessage{slices.Concat(user, []byte(","), user)}
		}),
		"no role":   returns(func([]json.RawMessage) []json.RawMessage { return []json.RawMessage{user, []byte(`{}`)} }),
		"longer":    returns(func(in []json.RawMessage) []json.RawMessage { return slices.Concat(in, []json.RawMessage{user}) }),
		"no result": returns(func(in []json.RawMessage) []json.RawMessage { return in[:2] }),
		"no call":   returns(func(in []json.RawMessage) []json.RawMessage { return []json.RawMessage{user, in[2]} }),
	} {
		t.Run(name, func(t *testing.T) {
			inEachScenario(t, func(s *scenario) {
				s.compactors = map[string]compaction.Compactor{"bad": compactor}
				s.start("steps: [bad]")
				conv := &fake.Conversation{Tools: []fake.Tool{{Name: "read"}}, Messages: []fake.Message{fake.User("Read them all.")}}
				for _, id := range []string{"a", "b", "c"} {
					conv.Add(fake.Assistant("", fake.ToolCall{ID: id, Name: "read", Arguments: "{}"}), fake.Result(id, strings.Repeat("word ", 200)))
				}
				if result, err := s.tryCompact(conv, "", ""); err == nil {
					s.Errorf("accepted: %s", result.Request)
				}
				s.sendUnchanged(conv, "X-Pleat-Compact", "now")
			})
		})
	}
}

func TestCompactorThatShortensNothingGivesWayToTheNextStep(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		s.compactors = map[string]compaction.Compactor{"idle": compactorFunc(func(in compaction.Input) ([]json.RawMessage, error) {
			return in.Messages, nil
		})}
		s.start("steps: [idle, summarize]")
		if steps := s.compact(longChat(), "", "").Steps; !slices.Equal(steps, []string{"summarize"}) {
			s.Errorf("steps = %q", steps)
		}
	})
}
