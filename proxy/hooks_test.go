package proxy_test

import (
	"bytes"
	"context"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/fake"
)

func TestHooksAdviseAFoldAndHearItsResult(t *testing.T) {
	for trigger, fold := range map[string]func(*scenario) (id string){
		"auto": func(s *scenario) string {
			return s.sendFolded(longChat(), fake.SummaryMark, "X-Pleat-Instructions", "From the call.").Get("X-Pleat-Boundary")
		},
		"manual": func(s *scenario) string {
			result := s.compact(longChat(), "From the call.", "")
			if result.Checkpoint != "commit-7" {
				s.Errorf("checkpoint = %q", result.Checkpoint)
			}
			return result.ID
		},
	} {
		t.Run(trigger, func(t *testing.T) {
			inEachScenario(t, func(s *scenario) {
				first, proposals := s.service(http.StatusOK, `{"instructions": "From hook one.", "checkpoint": "commit-7"}`)
				broken, _ := s.service(http.StatusInternalServerError, `{"instructions": "From a broken hook."}`)
				second, _ := s.service(http.StatusOK, `{"instructions": "From hook two."}`)
				after, events := s.service(http.StatusNoContent, "")
				s.start(`steps: [{summarize: {instructions: From the policy.}}], hooks: {`+
					`pre_compact: [{url: %q, headers: {Authorization: own}}, {url: %[2]q}, {url: %q}], post_compact: [{url: %[2]q}, {url: %[4]q}]}`,
					first, broken, second, after)
				id := fold(s)

				s.wantInOrder(s.lastSummary(), "From the policy.", "From hook one.", "From hook two.", "From the call.")
				if s.lastSummary().Contains("From a broken hook.") || strings.Count(s.log.String(), "status 500") != 2 {
					s.Errorf("the broken hook was not skipped and logged twice:\n%s", &s.log)
				}
				proposal, header := onlyCall[compaction.Proposal](s, proposals)
				if proposal.Trigger != trigger || proposal.Route != "default" || proposal.Model != "fake-model" ||
					proposal.Tokens <= scenarioLimit || header.Get("Authorization") != "own" {
					s.Errorf("proposal: %s %s %s %d, headers %v", proposal.Trigger, proposal.Route, proposal.Model, proposal.Tokens, header)
				}
				event, _ := onlyCall[compaction.Event](s, events)
				if event.ID != id || event.Result != compaction.Success || event.Trigger != trigger || event.Checkpoint != "commit-7" || event.Usage.InputTokens == 0 {
					s.Errorf("event = %+v, boundary %s", event, id)
				}
				if gone := event.MessagesBefore - event.MessagesAfter; len(proposal.Messages) < gone {
					s.Errorf("the hook saw %d messages, but %d were folded", len(proposal.Messages), gone)
				}
				sent := longChat().Body(s.dialect)
				for _, m := range proposal.Messages {
					if !bytes.Contains(sent, m) {
						s.Errorf("the client never sent %s", m)
					}
				}
			})
		})
	}
}

func TestPreCompactRunsAtTheDraftAndPostCompactAtItsAdoption(t *testing.T) {
	inEachScenario(t, func(s *scenario) {
		var proposals atomic.Int32
		var events collector[compaction.Event]
		s.hooks.PreCompact = func(context.Context, compaction.Proposal) (compaction.Advice, error) {
			proposals.Add(1)
			return compaction.Advice{Checkpoint: "kept"}, nil
		}
		s.hooks.PostCompact = func(_ context.Context, e compaction.Event) error { events.add(e); return nil }
		s.start("")
		for turn := range longChat().Turns() {
			drafted := proposals.Load() > 0
			_, header := s.send(turn)
			id, got := header.Get("X-Pleat-Boundary"), events.all()
			if id == "" && len(got) == 0 {
				continue
			}
			if !drafted || proposals.Load() != 1 || len(got) != 1 || got[0].ID != id || got[0].Checkpoint != "kept" {
				s.Errorf("drafted earlier: %t; %d proposals; boundary %q; events %+v", drafted, proposals.Load(), id, got)
			}
			return
		}
		s.Error("nothing was folded")
	})
}

func TestSlowHookIsLoggedAndSkipped(t *testing.T) {
	inEachScenariosBubble(t, func(s *scenario) {
		stuck := make(chan struct{})
		defer close(stuck)
		s.hooks.PreCompact = func(context.Context, compaction.Proposal) (compaction.Advice, error) {
			<-stuck // It even ignores its context.
			return compaction.Advice{Checkpoint: "late"}, nil
		}
		s.start("")
		start := time.Now()
		result, err := s.tryCompact(shortChat(), "", "")
		if waited := time.Since(start); err != nil || result.Checkpoint != "" || waited != compaction.HookTimeout {
			s.Errorf("after %v: checkpoint %q, error %v", waited, result.Checkpoint, err)
		}
		if !strings.Contains(s.log.String(), "hook") {
			s.Errorf("log:\n%s", &s.log)
		}
	})
}
