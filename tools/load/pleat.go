package main

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// A pleat is one running proxy.
type pleat struct {
	*process
	client *http.Client
	// The addresses, as the line that it logs on starting has them.
	URL   string `json:"anthropic_base_url"`
	Admin string `json:"dashboard"`
}

// launchPleat does not wait for the proxy to listen.
func (r *rig) launchPleat(ctx context.Context, flags ...string) (*pleat, error) {
	child, err := r.start(ctx, r.binary, append([]string{"--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0"}, flags...)...)
	return &pleat{process: child, client: r.client}, err
}

func (r *rig) startPleat(ctx context.Context, flags ...string) (*pleat, error) {
	p, err := r.launchPleat(ctx, flags...)
	if err != nil {
		return nil, err
	}
	return p, p.awaitListening(ctx)
}

func (p *pleat) awaitListening(ctx context.Context) error {
	return p.await(ctx, func() bool { return json.Unmarshal(p.logged("listening"), p) == nil })
}

// logged returns the first line of the log whose message starts so, or nil.
func (p *pleat) logged(message string) []byte {
	log, _ := os.ReadFile(p.log) // A log that cannot be read has no such line.
	for line := range bytes.Lines(log) {
		if bytes.Contains(line, []byte(`"message":"`+message)) {
			return line
		}
	}
	return nil
}

// stop asks the proxy to drain, and waits until it has.
func (p *pleat) stop() error {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	<-p.exited
	return check(p.cmd.ProcessState.Success(), "pleat stopped with %v; see %s", p.cmd.ProcessState, p.log)
}

func (p *pleat) get(ctx context.Context, path string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, p.Admin+path, nil)
	if err != nil {
		return "", err
	}
	response, err := p.client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	return string(body), check(response.StatusCode == http.StatusOK, "GET %s: %s", path, response.Status)
}

// metrics returns each metric's sum over its labels.
func (p *pleat) metrics(ctx context.Context) (map[string]int, error) {
	page, err := p.get(ctx, "/metrics")
	sums := map[string]int{}
	for line := range strings.Lines(page) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] != "#" {
			name, _, _ := strings.Cut(fields[0], "{")
			value, _ := strconv.ParseFloat(fields[len(fields)-1], 64)
			sums[name] += int(value)
		}
	}
	return sums, err
}
