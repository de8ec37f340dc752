//go:build unix

package main

import (
	"math"
	"net/http"
	"os"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"github.com/pleat/pleat/internal/fake"
	"github.com/pleat/pleat/policy"
)

func TestDrainLetsStreamFinish(t *testing.T) {
	t.Parallel()
	up := newUpstream(t)
	s := serve(t, "--upstream", up.url, "--drain", "1h")
	if status := get(t, s.Dashboard+"/readyz"); status != http.StatusOK {
		t.Fatalf("/readyz is %d before the signal", status)
	}
	finish := s.openStream()
	s.signal(syscall.SIGTERM)
	s.await("draining")
	if ready, live := get(t, s.Dashboard+"/readyz"), get(t, s.Dashboard+"/healthz"); ready != 503 || live != 200 {
		t.Errorf("while draining, /readyz is %d and /healthz %d, want 503 and 200", ready, live)
	}
	close(up.release)
	if err := finish(); err != nil {
		t.Errorf("the stream was cut: %v", err)
	}
	s.await(`"stopped"`)
	s.wantExit(0)
}

func TestDeadlineCutsStream(t *testing.T) {
	t.Parallel()
	s := serve(t, "--upstream", newUpstream(t).url, "--drain", "50ms")
	finish := s.openStream()
	s.signal(syscall.SIGTERM)
	s.await("stopped at the deadline")
	s.wantExit(0)
	if finish() == nil {
		t.Error("the cut stream looked whole")
	}
}

func TestSecondSignalStopsAtOnce(t *testing.T) {
	t.Parallel()
	s := serve(t, "--upstream", newUpstream(t).url, "--drain", "1h")
	finish := s.openStream()
	s.signal(os.Interrupt)
	s.await("draining")
	s.signal(os.Interrupt)
	s.await("stopped by a second signal")
	s.wantExit(0)
	if finish() == nil {
		t.Error("the cut stream looked whole")
	}
}

func TestDrainDelayTakesRequestsWhileNotReady(t *testing.T) {
	t.Parallel()
	s := serve(t, "--upstream", newUpstream(t).url, "--drain-delay", "1h")
	s.signal(syscall.SIGTERM)
	s.await("draining")
	if status := get(t, s.Dashboard+"/readyz"); status != http.StatusServiceUnavailable {
		t.Errorf("/readyz is %d", status)
	}
	s.send(fake.Chat, fake.ChatHistory(1, 100))
	s.signal(syscall.SIGTERM)
	s.wantExit(0)
}

func TestReloadKeepsStreamsAndBoundaries(t *testing.T) {
	t.Parallel()
	old, next := newUpstream(t), newUpstream(t)
	config := filepath.Join(t.TempDir(), "pleat.yaml")
	writeFile(t, config, "policies: {default: {limit: 4000}}")
	s := serve(t, "--config", config, "--upstream", old.url)
	boundary, summaries := s.send(fake.Chat, longHistory()), old.Stats().Summaries
	if boundary == "" {
		t.Fatal("the history was not folded")
	}
	finish := s.openStream()

	writeFile(t, config, `
routes: [{match: {model: new-model}, upstream: "`+next.url+`"}, {name: rest}]
policies: {default: {limit: 4000}}`)
	s.signal(syscall.SIGHUP)
	s.await("reloaded")
	s.send(fake.Chat, &fake.Conversation{Model: "new-model", Messages: []fake.Message{fake.User("Hello")}})
	if next.Stats().Calls != 1 {
		t.Error("the new route was not taken")
	}
	if got := s.send(fake.Chat, longHistory()); got != boundary || old.Stats().Summaries != summaries {
		t.Errorf("boundary %q after %d summaries, want %q after %d", got, old.Stats().Summaries, boundary, summaries)
	}
	close(old.release)
	if err := finish(); err != nil {
		t.Errorf("the stream was cut: %v", err)
	}
}

func TestBadReloadKeepsOldConfig(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "pleat.yaml")
	writeFile(t, config, `{routes: [{upstream: "`+newUpstream(t).url+`"}], policies: {default: {limit: 4000}}}`)
	s := serve(t, "--config", config)
	for text, cause := range map[string]string{"rootes: []": "pleat.yaml:1", "routes: [{name: a}]": "no upstream"} {
		writeFile(t, config, text)
		s.signal(syscall.SIGHUP)
		if line := s.await("keeping the old config"); !strings.Contains(line, cause) {
			t.Errorf("the log does not say %q: %s", cause, line)
		}
		if s.send(fake.Chat, longHistory()) == "" {
			t.Error("the old limit no longer applies")
		}
	}
}

func TestGreetingOnTerminalHasAddressesAndNoSecret(t *testing.T) {
	t.Parallel()
	p := newProcess(t, "--upstream", "http://127.0.0.1:1/hunter2/v1?key=hunter2", "--admin-token", "hunter2")
	keyboard := p.startOnTerminal()
	if line := p.await("OpenAI style"); !strings.HasSuffix(line, "/v1") {
		t.Errorf("no /v1 in %q", line)
	}
	if line := p.await("Anthropic style"); strings.Contains(line, "/v1") {
		t.Errorf("/v1 in %q", line)
	}
	p.await("Dashboard        http://127.0.0.1:")
	_, _ = keyboard.Write([]byte{ctrlC})
	if output := p.wantExit(0); strings.Contains(output, "hunter2") || strings.Contains(output, `{"`) {
		t.Errorf("a secret or JSON on the terminal:\n%s", output)
	}
}

func TestGreetingSurvivesQuietLogAndAdminOff(t *testing.T) {
	t.Parallel()
	s := serve(t, "--upstream", "http://127.0.0.1:1?key=hunter2", "--admin", "off", "--log-level", "error")
	if s.Dashboard != "" || s.OpenAIURL != s.URL+"/v1" {
		t.Errorf("announced %q, %q and dashboard %q", s.URL, s.OpenAIURL, s.Dashboard)
	}
	s.signal(syscall.SIGTERM)
	if output := s.wantExit(0); strings.Count(output, "\n") != 1 || strings.Contains(output, "hunter2") {
		t.Errorf("want one line and no secret:\n%s", output)
	}
}

func TestListenersAreGuarded(t *testing.T) {
	t.Parallel()
	s := serve(t, "--upstream", newUpstream(t).url, "--admin-token", "hunter2")
	for _, url := range []string{s.OpenAIURL + "/models", s.Dashboard + "/metrics"} {
		if status := get(t, url, "Host", "rebound.example", "Authorization", "Bearer hunter2"); status != http.StatusForbidden {
			t.Errorf("%s answered a foreign Host with %d", url, status)
		}
	}
	without, with := get(t, s.Dashboard+"/metrics"), get(t, s.Dashboard+"/metrics", "Authorization", "Bearer hunter2")
	if without != http.StatusUnauthorized || with != http.StatusOK {
		t.Errorf("/metrics is %d without the token and %d with it", without, with)
	}
}

func TestMemoryLimitFollowsBufferBudget(t *testing.T) {
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(-1))
	for _, c := range []struct {
		env          string
		budget, want int64
	}{
		{"", 1 << 30, 1536 << 20},
		{"", 16 << 20, 272 << 20},
		{"off", 1 << 30, math.MaxInt64},
	} {
		t.Setenv("GOMEMLIMIT", c.env)
		debug.SetMemoryLimit(math.MaxInt64)
		limitMemory(policy.Limits{BufferBytes: c.budget})
		if got := debug.SetMemoryLimit(-1); got != c.want {
			t.Errorf("GOMEMLIMIT=%q, budget %d: limit %d, want %d", c.env, c.budget, got, c.want)
		}
	}
}
