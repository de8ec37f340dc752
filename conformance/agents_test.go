//go:build conformance

package conformance

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/pleat/pleat/internal/fake"
)

// An agent is a coding agent, and how to run it once against a base URL without a network.
type agent struct {
	name    string
	dialect fake.Dialect
	program string   // under agents/node_modules
	args    []string // the prompt follows them
	env     []string

	configPath string // under HOME
	config     string // with %s for Pleat's URL

	shell fake.ToolCall // runs the command that replaces %s in its arguments
}

func pi(d fake.Dialect, api, base, model string) agent {
	return agent{
		name: "pi", dialect: d, program: ".bin/pi",
		args:       []string{"--provider", "pleat", "--model", model, "--print"},
		env:        []string{"PI_OFFLINE=1", "PI_TELEMETRY=0", "PI_SKIP_VERSION_CHECK=1"},
		configPath: ".pi/agent/models.json",
		config: `{"providers": {"pleat": {"baseUrl": "%s` + base + `", "api": "` + api + `", "apiKey": "API_KEY",
			"models": [{"id": "` + model + `", "reasoning": true}]}}}`,
		shell: fake.ToolCall{Name: "bash", Arguments: `{"command":"%s"}`},
	}
}

var agents = []agent{
	{
		name: "codex", dialect: fake.Responses, program: ".bin/codex",
		args:       []string{"exec", "--skip-git-repo-check"},
		configPath: ".codex/config.toml",
		config: `model_provider = "pleat"
check_for_update_on_startup = false
analytics.enabled = false

[model_providers.pleat]
name = "Pleat"
base_url = "%s/v1"
env_key = "API_KEY"
wire_api = "responses"
supports_websockets = true # as for its built-in provider, so that it has to fall back to HTTP

[features]
plugins = false
remote_plugin = false
apps = false
daemon_auto_start = false
daemon_updates = false
api_key_model_discovery = false
`,
		shell: fake.ToolCall{Name: "exec", Custom: true, Arguments: `text((await tools.exec_command({cmd: "%s"})).output)`},
	},
	{
		name: "opencode", dialect: fake.Chat,
		program: "opencode-linux-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1) + "/bin/opencode",
		args:    []string{"run", "--pure", "--model", "pleat/gpt-5"},
		env: []string{
			"OPENCODE_DISABLE_AUTOUPDATE=1", "OPENCODE_DISABLE_MODELS_FETCH=1",
			"OPENCODE_DISABLE_DEFAULT_PLUGINS=1", "OPENCODE_DISABLE_LSP_DOWNLOAD=1",
		},
		configPath: ".config/opencode/opencode.json",
		config: `{"provider": {"pleat": {"npm": "@ai-sdk/openai-compatible",
			"options": {"baseURL": "%s/v1", "apiKey": "{env:API_KEY}"}, "models": {"gpt-5": {}}}}}`,
		shell: fake.ToolCall{Name: "bash", Arguments: `{"command":"%s","description":"Read a page"}`},
	},
	pi(fake.Chat, "openai-completions", "/v1", "gpt-5"),
	pi(fake.Messages, "anthropic-messages", "", "claude-opus-5-5"),
	pi(fake.Responses, "openai-responses", "/v1", "gpt-5"),
}

func TestAgentsFold(t *testing.T) {
	requireLoopbackOnly(t)
	for _, a := range agents {
		t.Run(a.name+"/"+string(a.dialect), func(t *testing.T) {
			loop := &toolLoop{dialect: a.dialect, limit: 24000, pages: 70, read: func(page int) fake.ToolCall {
				call := a.shell
				call.Arguments = fmt.Sprintf(call.Arguments, fmt.Sprintf("cat page%d.txt", page))
				return call
			}}
			home, project := t.TempDir(), t.TempDir()
			writeFile(t, filepath.Join(home, a.configPath), fmt.Sprintf(a.config, loop.start(t)))
			for page := 1; page <= loop.pages+1; page++ {
				text := strings.Repeat(fmt.Sprintf("Page %d, in short: keep each ledger in date order.\n", page), 70)
				writeFile(t, filepath.Join(project, fmt.Sprintf("page%d.txt", page)), text)
			}
			program, err := filepath.Abs(filepath.Join("agents/node_modules", a.program))
			if err != nil {
				t.Fatal(err)
			}
			loop.check(t, run(t, func(cmd *exec.Cmd) {
				cmd.Dir = project
				cmd.Env = append(append(cmd.Env, "HOME="+home, "API_KEY=test-key"), a.env...)
			}, program, append(a.args, prompt)...))
		})
	}
}

// requireLoopbackOnly stops the test unless nothing can leave this machine,
// so that staying offline does not depend on the agents' settings.
func requireLoopbackOnly(t *testing.T) {
	t.Helper()
	interfaces, err := net.Interfaces()
	if err != nil {
		t.Fatal(err)
	}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 {
			t.Fatalf("network interface %s is up; use \"conformance/run agents\"", i.Name)
		}
	}
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
