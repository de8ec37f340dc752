//go:build unix

package main

import (
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"
)

const ctrlC = 3

func TestRunReachesTheURLThatTheCommandWouldHave(t *testing.T) {
	t.Parallel()
	for _, path := range []string{"", "/gateway", "/v2/account/a%2Fb"} {
		up := newUpstream(t)
		newProcess(t, "run", "--", "agent", "send=chat", "send=messages").
			start("OPENAI_BASE_URL="+up.url+path, "ANTHROPIC_BASE_URL="+up.url+path).wantExit(0)
		var got []string
		for _, call := range up.Calls() {
			got = append(got, call.URL)
		}
		if want := []string{path + "/chat/completions", path + "/v1/messages"}; !slices.Equal(got, want) {
			t.Errorf("reached %q, want %q", got, want)
		}
	}
}

func TestRunKeepsEachProviderApart(t *testing.T) {
	t.Parallel()
	openAI, anthropic := newUpstream(t), newUpstream(t)
	newProcess(t, "run", "--", "agent", "send=chat", "send=responses", "send=messages").
		start("OPENAI_BASE_URL="+openAI.url+"/v1", "ANTHROPIC_BASE_URL="+anthropic.url).wantExit(0)
	if o, a := openAI.Stats().Calls, anthropic.Stats().Calls; o != 2 || a != 1 {
		t.Errorf("OpenAI got %d calls and Anthropic %d, want 2 and 1", o, a)
	}
}

func TestRunPassesOnSignalsAndExitCode(t *testing.T) {
	t.Parallel()
	p := newProcess(t, "run", "--", "agent", "signals", "exit=7").start()
	p.await("waiting")
	for _, sig := range []os.Signal{os.Interrupt, syscall.SIGHUP, syscall.SIGTERM} {
		if signal.Ignored(sig) {
			continue // The tests run under nohup or in the background.
		}
		p.signal(sig)
		p.await("got " + sig.String())
	}
	p.wantExit(7)
}

func TestRunExitsAsAShellWould(t *testing.T) {
	t.Parallel()
	newProcess(t, "run", "--", "sh", "-c", "kill -TERM $$").start().wantExit(128 + 15)
	newProcess(t, "run", "--", "no-such-command").start().wantExit(127)
	newProcess(t, "run", "--", t.TempDir()).start().wantExit(126)
}

func TestRunLeavesTheTerminalAlone(t *testing.T) {
	t.Parallel()
	p := newProcess(t, "run", "--", "sh", "-c", "test -t 0 && test -t 1 && test -t 2 && exec agent signals")
	keyboard := p.startOnTerminal()
	p.await("waiting")
	_, _ = keyboard.Write([]byte{ctrlC})
	p.await("got interrupt")
	// Signals that arrive together merge, so stand in for the keyboard's copy to Pleat.
	p.signal(os.Interrupt)
	p.signal(syscall.SIGTERM)
	if output := p.wantExit(0); strings.Count(output, "got interrupt") != 1 {
		t.Errorf("one Ctrl-C should arrive once:\n%s", output)
	}
}
