package proxy_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/fake"
)

func TestManualFoldIsCommittedAndUsedByLaterRequests(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		s.start("auto: false")
		conv := shortChat()
		got := s.compact(conv, "Mind the gap.", "")
		s.wantInOrder(s.lastSummary(), "Mind the gap.")
		if got.ID == "" || !strings.Contains(got.Summary, fake.SummaryMark) || got.Usage.InputTokens == 0 || got.Usage.OutputTokens == 0 ||
			got.TokensAfter >= got.TokensBefore || got.MessagesAfter >= got.MessagesBefore || !slices.Contains(got.Preserved, got.MessagesBefore-1) {
			s.Errorf("result = %+v", got.Event)
		}
		if s.provider.Last() != nil {
			s.Error("the main model was called")
		}
		if call, _ := s.send(conv); !bytes.Equal(call.Body, got.Request) {
			s.Errorf("forwarded %s\nreturned  %s", call.Body, got.Request)
		}
		conv.Add(fake.Assistant("Done."), fake.User("Thanks."))
		if id := s.sendFolded(conv, fake.SummaryMark).Get("X-Pleat-Boundary"); id != got.ID {
			s.Errorf("boundary = %q, want %q", id, got.ID)
		}
		s.wantSummaries(1)

		s.client.Key = "another-caller"
		s.sendUnchanged(conv)
	})
}

func TestSummaryModelIsTheCallsElseThePolicysElseTheRequests(t *testing.T) {
	for _, tt := range []struct{ policy, call string }{{"policys", "calls"}, {"policys", ""}, {"", ""}} {
		want := cmp.Or(tt.call, tt.policy, "requests")
		t.Run(want, func(t *testing.T) {
			inEachScenario(t, func(s *scenario) {
				s.start("steps: [{summarize: {model: %q}}]", tt.policy)
				conv := shortChat()
				conv.Model = "requests"
				s.compact(conv, "", tt.call)
				s.sendFolded(conv, fake.SummaryMark)
				if summary, main := s.lastSummary().Model, s.provider.Last().Model; summary != want || main != "requests" {
					s.Errorf("summary model %q, main model %q", summary, main)
				}
			})
		})
	}
}

// overlap starts a manual fold for each of the instructions while the first one's summary is held.
func (s *scenario) overlap(instructions ...string) []manualResult {
	release := make(chan struct{})
	s.provider.Summary = func(*fake.Call) fake.Reply {
		return fake.Reply{Text: fmt.Sprint("Summary number ", s.provider.Stats().Summaries), Wait: release}
	}
	s.start("auto: false")
	results := make([]manualResult, len(instructions))
	var callers sync.WaitGroup
	for i := range instructions {
		callers.Go(func() {
			var err error
			if results[i], err = s.tryCompact(shortChat(), instructions[i], ""); err != nil {
				s.Error(err)
			}
		})
		synctest.Wait()
	}
	s.wantSummaries(1)
	close(release)
	callers.Wait()
	return results
}

func TestConcurrentManualFoldsShareOneResult(t *testing.T) {
	inEachScenariosBubble(t, func(s *scenario) {
		results := s.overlap("Same.", "Same.", "Same.")
		s.wantSummaries(1)
		for _, got := range results {
			if got.ID != results[0].ID || !strings.Contains(got.Summary, "Summary number 1") {
				s.Errorf("got %+v, the first caller got %s", got.Event, results[0].ID)
			}
		}
	})
}

func TestManualFoldWithOtherInstructionsRunsAfterTheFirst(t *testing.T) {
	inEachScenariosBubble(t, func(s *scenario) {
		results := s.overlap("Mind the cats.", "Mind the dogs.")
		s.wantSummaries(2)
		s.wantInOrder(s.lastSummary(), "Mind the dogs.")
		if id := s.sendFolded(shortChat(), "Summary number 2").Get("X-Pleat-Boundary"); id != results[1].ID || id == results[0].ID {
			s.Errorf("boundary %q is in force; the callers got %q and %q", id, results[0].ID, results[1].ID)
		}
	})
}

func TestFailedManualFoldIsAnErrorAndStoresNothing(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		var healthy atomic.Bool
		s.provider.Summary = func(*fake.Call) fake.Reply {
			return fake.Reply{Text: "Recovered.", Truncated: !healthy.Load()}
		}
		after, calls := s.service(http.StatusOK, "")
		s.start("auto: false, steps: [summarize, sliding], hooks: {post_compact: [{url: %q}]}", after)
		_, err := s.tryCompact(longChat(), "", "")
		if refusal, ok := errors.AsType[*fake.StatusError](err); !ok || refusal.Status < 500 {
			s.Fatalf("error = %v", err)
		}
		if id := s.sendUnchanged(longChat()).Get("X-Pleat-Boundary"); id != "" {
			s.Errorf("boundary %q was stored", id)
		}
		if event, _ := onlyCall[compaction.Event](s, calls); event.Result != compaction.Failed || event.ID != "" {
			s.Errorf("event = %+v", event)
		}

		healthy.Store(true)
		s.compact(longChat(), "", "")
		s.sendFolded(longChat(), "Recovered.")
	})
}
