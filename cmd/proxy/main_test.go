package main

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"go.uber.org/goleak"

	"github.com/pleat/pleat/internal/fake"
)

// TestMain puts this binary on PATH under the name of each command.
func TestMain(m *testing.M) {
	testscript.Main(leakChecked{m}, map[string]func(){"pleat": main, "agent": agent})
}

type leakChecked struct{ *testing.M }

func (m leakChecked) Run() int {
	_ = os.Setenv("GORACE", "atexit_sleep_ms=0") // Otherwise each child takes a second to exit.
	code := m.M.Run()
	http.DefaultClient.CloseIdleConnections()
	if err := goleak.Find(); code == 0 && err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return code
}

// TestScripts gives each script a provider at $UPSTREAM, an address $BUSY that
// is in use, and a long conversation in each dialect, as in chat.json.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 filepath.Join("testdata", "script"),
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			upstream := httptest.NewServer(new(fake.Provider))
			env.Defer(upstream.Close)
			env.Setenv("UPSTREAM", upstream.URL)
			env.Setenv("BUSY", upstream.Listener.Addr().(*net.TCPAddr).String())
			env.Setenv("OPENAI_BASE_URL", upstream.URL+"/v1")
			env.Setenv("ANTHROPIC_BASE_URL", upstream.URL)
			env.Setenv("PLEAT_STORE", "memory") // On a busy machine, a file may count as too slow.
			env.Setenv("XDG_STATE_HOME", filepath.Join(env.WorkDir, "state"))
			for _, d := range fake.Dialects {
				if err := os.WriteFile(filepath.Join(env.WorkDir, string(d)+".json"), longHistory().Body(d), 0o600); err != nil {
					return err
				}
			}
			return nil
		},
	})
}

// longHistory is three times a limit of 4,000 tokens.
func longHistory() *fake.Conversation { return fake.ChatHistory(1, 12_000) }
