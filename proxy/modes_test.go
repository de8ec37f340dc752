package proxy_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/pleat/pleat/internal/fake"
)

func TestAutoFalseNeitherFoldsNorRetries(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		s.provider.Window = scenarioLimit * 3
		s.start("auto: false")
		s.sendUnchanged(longChat())
		_, _, err := s.client.Send(s.Context(), fake.ChatHistory(1, scenarioLimit*4))
		if stats := s.provider.Stats(); err == nil || stats.Overflows != 1 || stats.Calls != 2 || stats.Summaries != 0 {
			s.Errorf("error %v, provider saw %+v", err, stats)
		}
	})
}

func TestCompactNowFoldsAShortHistoryWithItsInstructions(t *testing.T) {
	for _, auto := range []bool{true, false} {
		inEachScenario(t, func(s *scenario) {
			s.start("auto: %t", auto)
			s.sendUnchanged(shortChat())
			now := s.sendFolded(shortChat(), fake.SummaryMark, "X-Pleat-Compact", "now", "X-Pleat-Instructions", "Mind the gap.")
			s.wantInOrder(s.lastSummary(), "Mind the gap.")
			for name := range s.provider.Last().Header {
				if strings.HasPrefix(name, "X-Pleat-") {
					s.Errorf("%s was forwarded", name)
				}
			}
			later := s.sendFolded(shortChat(), fake.SummaryMark)
			if id := now.Get("X-Pleat-Boundary"); id == "" || id != later.Get("X-Pleat-Boundary") {
				s.Errorf("headers were %v, then %v", now, later)
			}
		})
	}
}

func TestCompactOffPassesOneRequestThrough(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		s.start("")
		s.sendUnchanged(longChat(), "X-Pleat-Compact", "off")
		s.wantSummaries(0)
		s.sendFolded(longChat(), fake.SummaryMark)
		s.sendUnchanged(longChat(), "X-Pleat-Compact", "off")
	})
}

func TestUnknownCompactHeaderIsRefused(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		s.start("")
		s.client.Header = http.Header{"X-Pleat-Compact": {"of"}}
		_, _, err := s.client.Send(s.Context(), shortChat())
		if refusal, ok := errors.AsType[*fake.StatusError](err); !ok || refusal.Status != http.StatusBadRequest || s.provider.Last() != nil {
			s.Errorf("error = %v", err)
		}
	})
}

func TestTriggerAlwaysFoldsEveryRequest(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		s.start("trigger: always, recall: false, steps: [{sliding: {keep: 2}}]")
		conv := &fake.Conversation{Messages: []fake.Message{fake.User("Count.")}}
		for i := range 4 { // far under the limit, but each answer is longer than a digest
			conv.Add(fake.Assistant(strings.Repeat("word ", 400)), fake.User(fmt.Sprintf("Go on from %d.", i)))
		}
		for turn := range conv.Turns() {
			call, _ := s.send(turn)
			last := turn.Messages[len(turn.Messages)-1].Text
			if len(call.Messages) > 3 || !call.Contains(turn.Messages[0].Text) || !call.Contains(last) {
				s.Errorf("%d of %d messages arrived, want the task and the last two", len(call.Messages), len(turn.Messages))
			}
		}
	})
}

func TestShadowReportsButChangesAndCallsNothing(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		url, calls := s.service(http.StatusOK, "{}")
		s.start("shadow: true, steps: [{webhook: {url: %[1]q}}, summarize], hooks: {pre_compact: [{url: %[1]q}], post_compact: [{url: %[1]q}]}", url)
		var header http.Header
		for turn := range longChat().Turns() {
			header = s.sendUnchanged(turn)
		}
		var before, after int
		_, err := fmt.Sscan(header.Get("X-Pleat-Tokens-Before")+" "+header.Get("X-Pleat-Tokens-After"), &before, &after)
		if err != nil || before <= scenarioLimit || after > scenarioLimit {
			s.Errorf("headers = %v", header)
		}
		s.wantSummaries(0)
		if n := len(calls.all()); n != 0 {
			s.Errorf("%d call-outs", n)
		}
	})
}
