package proxy_test

import (
	"net/http"
	"testing"

	"github.com/pleat/pleat/internal/fake"
)

func TestMiddlewareFoldsInProcess(t *testing.T) {
	for name, connect := range map[string]func(s *scenario, next http.Handler){
		"Wrap": func(s *scenario, next http.Handler) { s.client.URL = serve(s, s.rig.Wrap(next)) },
		"RoundTripper": func(s *scenario, next http.Handler) {
			s.client.URL = serve(s, next)
			s.client.HTTP = &http.Client{Transport: s.rig.RoundTripper(http.DefaultTransport)}
		},
	} {
		t.Run(name, func(t *testing.T) {
			inEachScenario(t, func(s *scenario) {
				s.start("")
				configured := s.provider
				s.provider = &fake.Provider{}
				connect(s, s.provider)
				s.sendUnchanged(shortChat())
				conv := longChat()
				conv.Stream = true
				if s.sendFolded(conv, fake.SummaryMark).Get("X-Pleat-Boundary") == "" {
					s.Error("the reply names no boundary")
				}
				other := fake.ChatHistory(2, scenarioLimit/2)
				if id := s.compact(other, "", "").ID; id != s.sendFolded(other, fake.SummaryMark).Get("X-Pleat-Boundary") {
					s.Errorf("manual fold %s is not in force", id)
				}
				if n := len(configured.Calls()); n != 0 {
					s.Errorf("%d calls went to the config's upstream, not the request's", n)
				}
			})
		})
	}
}
