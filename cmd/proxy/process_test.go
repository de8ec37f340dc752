//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/pleat/pleat/internal/fake"
)

// A process is a running pleat, whose output is read a line at a time.
type process struct {
	t      *testing.T
	cmd    *exec.Cmd
	lines  *bufio.Scanner
	output strings.Builder
}

// newProcess prepares pleat with no way to a real provider or the user's store.
func newProcess(t *testing.T, args ...string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, "pleat", args...)
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GORACE=" + os.Getenv("GORACE"), "GOCOVERDIR=" + os.Getenv("GOCOVERDIR"),
		"PLEAT_STORE=memory", "PLEAT_LISTEN=127.0.0.1:0", "PLEAT_ADMIN=127.0.0.1:0",
		"OPENAI_BASE_URL=http://127.0.0.1:1", "ANTHROPIC_BASE_URL=http://127.0.0.1:1",
	}
	// A session of its own keeps it off the terminal that runs the tests.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return &process{t: t, cmd: cmd}
}

func (p *process) start(env ...string) *process {
	p.t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		p.t.Fatal(err)
	}
	defer func() { _ = w.Close() }()
	p.cmd.Env = append(p.cmd.Env, env...)
	p.cmd.Stdout, p.cmd.Stderr = w, w
	if err := p.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.follow(r)
	return p
}

// startOnTerminal returns the keyboard.
func (p *process) startOnTerminal() io.Writer {
	p.t.Helper()
	terminal, err := pty.Start(p.cmd)
	if err != nil {
		p.t.Fatal(err)
	}
	p.follow(terminal)
	return terminal
}

func (p *process) follow(output *os.File) {
	p.lines = bufio.NewScanner(output)
	p.t.Cleanup(func() {
		_ = p.cmd.Wait() // The end of the test has killed it.
		_ = output.Close()
	})
}

// await returns the next line that holds text.
func (p *process) await(text string) string {
	p.t.Helper()
	for p.lines.Scan() {
		p.output.WriteString(p.lines.Text() + "\n")
		if strings.Contains(p.lines.Text(), text) {
			return p.lines.Text()
		}
	}
	p.t.Fatalf("the output ended without %q:\n%s", text, &p.output)
	return ""
}

func (p *process) signal(sig os.Signal) {
	p.t.Helper()
	if err := p.cmd.Process.Signal(sig); err != nil {
		p.t.Fatal(err)
	}
}

// wait returns the exit code and all that the process wrote.
func (p *process) wait() (code int, output string) {
	for p.lines.Scan() {
		p.output.WriteString(p.lines.Text() + "\n")
	}
	_ = p.cmd.Wait() // The code tells.
	return p.cmd.ProcessState.ExitCode(), p.output.String()
}

func (p *process) wantExit(want int) (output string) {
	p.t.Helper()
	code, output := p.wait()
	if code != want {
		p.t.Fatalf("exit code %d, want %d:\n%s", code, want, output)
	}
	return output
}

// A server is a process that is serving, with the addresses that it announced.
type server struct {
	*process
	URL       string `json:"anthropic_base_url"`
	OpenAIURL string `json:"openai_base_url"`
	Dashboard string `json:"dashboard"`
}

func serve(t *testing.T, args ...string) *server {
	t.Helper()
	s := &server{process: newProcess(t, args...).start()}
	if err := json.Unmarshal([]byte(s.await(`"listening"`)), s); err != nil {
		t.Fatal(err)
	}
	return s
}

// send returns the boundary that was in force.
func (s *server) send(d fake.Dialect, conv *fake.Conversation) string {
	s.t.Helper()
	_, header, err := fake.Client{URL: s.URL, Dialect: d}.Send(s.t.Context(), conv)
	if err != nil {
		s.t.Fatal(err)
	}
	return header.Get("X-Pleat-Boundary")
}

// openStream returns once the reply has begun. The upstream holds the rest.
func (s *server) openStream() (finish func() error) {
	s.t.Helper()
	conv := &fake.Conversation{Stream: true, Messages: []fake.Message{fake.User("Hello")}}
	client := fake.Client{URL: s.URL, Dialect: fake.Chat, Header: http.Header{"Hold": {"true"}}}
	resp, err := client.Post(s.t.Context(), fake.Chat.Path(), conv.Body(fake.Chat))
	if err != nil {
		s.t.Fatal(err)
	}
	return func() error {
		defer func() { _ = resp.Body.Close() }()
		_, err := fake.ReadReply(fake.Chat, resp)
		return err
	}
}

// An upstream is a provider that holds marked streams open until release is closed.
type upstream struct {
	*fake.Provider
	url     string
	release chan struct{}
}

func newUpstream(t *testing.T) *upstream {
	u := &upstream{Provider: new(fake.Provider), release: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Hold") != "" {
			w = &heldWriter{ResponseWriter: w, release: u.release, gone: r.Context().Done()}
		}
		u.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	u.url = server.URL
	return u
}

// A heldWriter stops after its third flush, when the model has begun to speak.
type heldWriter struct {
	http.ResponseWriter
	release, gone <-chan struct{}
	flushes       int
}

func (w *heldWriter) Flush() {
	w.ResponseWriter.(http.Flusher).Flush()
	if w.flushes++; w.flushes == 3 {
		select {
		case <-w.release:
		case <-w.gone:
		}
	}
}

// get returns the status of a GET, with headers given as name, value.
func get(t *testing.T, url string, headers ...string) int {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		t.Fatal(err)
	}
	_ = resp.Body.Close()
	return resp.StatusCode
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}
