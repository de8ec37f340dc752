//go:build conformance

// Package conformance runs real clients and a real server through the built
// proxy. Start it with conformance/run, which installs them.
package conformance

import (
	"bytes"
	"context"
	"flag"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"
)

var pleatBinary = flag.String("pleat", "", "path of the built proxy")

const (
	startTimeout  = 30 * time.Second
	clientTimeout = 4 * time.Minute
)

// command returns a command that sees none of the caller's keys or settings:
// its environment is PATH and an empty HOME, which is also its folder of temporary files.
func command(ctx context.Context, home, name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + home, "TMPDIR=" + home, "PYTHONDONTWRITEBYTECODE=1"}
	cmd.WaitDelay = 5 * time.Second
	return cmd
}

// run runs a command to its end, after setup has adjusted it, and returns what it printed.
func run(t *testing.T, setup func(*exec.Cmd), name string, args ...string) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), clientTimeout)
	defer cancel()
	cmd := command(ctx, t.TempDir(), name, args...)
	if setup != nil {
		setup(cmd)
	}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Errorf("%s: %v\n%s", name, err, tail(out))
	}
	return string(out)
}

// startServer runs a server until the test ends, and waits until readyURL answers 200.
// Its output is shown if the test fails.
func startServer(t *testing.T, readyURL, name string, args ...string) {
	t.Helper()
	cmd := command(t.Context(), t.TempDir(), name, args...)
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		t.Fatalf("start %q (was this run by conformance/run?): %v", name, err)
	}
	t.Cleanup(func() {
		_ = cmd.Wait() // The end of the test has killed it.
		if t.Failed() {
			t.Logf("%s printed:\n%s", cmd, tail(log.Bytes()))
		}
	})
	for deadline := time.Now().Add(startTimeout); !ready(t.Context(), readyURL); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%s was not ready after %v", cmd, startTimeout)
		}
	}
}

func ready(ctx context.Context, url string) bool {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return false
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	_ = resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// startPleat starts the proxy in front of upstream and returns its URL.
func startPleat(t *testing.T, upstream string, flags ...string) string {
	t.Helper()
	addrs := freeAddrs(t, 2)
	listen, admin := addrs[0], addrs[1]
	flags = append(flags, "--listen", listen, "--admin", admin, "--upstream", upstream, "--store", "memory")
	startServer(t, "http://"+admin+"/readyz", *pleatBinary, flags...)
	return "http://" + listen
}

// freeAddrs returns n different loopback addresses that nothing listens on.
func freeAddrs(t *testing.T, n int) []string {
	t.Helper()
	var addrs []string
	for range n {
		l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		defer func() { _ = l.Close() }()
		addrs = append(addrs, l.Addr().String())
	}
	return addrs
}

func tail(output []byte) []byte { return output[max(0, len(output)-8000):] }
