package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// A rig owns a scenario's files, processes and servers. Only the scenario's own
// goroutine may start things in it.
type rig struct {
	dir, binary string
	// client keeps a connection for every stream, and ignores proxy variables.
	client   *http.Client
	cleanups []func()
}

func newRig(ctx context.Context, binary string) (*rig, error) {
	dir, err := os.MkdirTemp("", "pleat-load-")
	if err != nil {
		return nil, err
	}
	r := &rig{dir: dir, binary: binary, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 5000}}}
	if binary == "" {
		r.binary = r.path("pleat")
		build := exec.CommandContext(ctx, "go", "build", "-o", r.binary, "github.com/pleat/pleat/cmd/proxy")
		if out, err := build.CombinedOutput(); err != nil {
			return nil, errors.Join(fmt.Errorf("build pleat: %w\n%s", err, out), os.RemoveAll(dir))
		}
	}
	return r, nil
}

func (r *rig) path(name string) string { return filepath.Join(r.dir, name) }

// close stops all that the rig started, newest first.
func (r *rig) close() {
	for _, cleanup := range slices.Backward(r.cleanups) {
		cleanup()
	}
	r.cleanups = nil
	r.client.CloseIdleConnections()
}

// serve returns the URL at which h is served.
func (r *rig) serve(h http.Handler) string {
	server := httptest.NewServer(h)
	r.cleanups = append(r.cleanups, server.Close)
	return server.URL
}

// A process is a child whose output goes to a file.
type process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// start gives the child no environment, so that no PLEAT_ or OTEL_ variable can
// point it beyond the rig.
func (r *rig) start(ctx context.Context, program string, args ...string) (*process, error) {
	log, err := os.CreateTemp(r.dir, filepath.Base(program)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env, cmd.Stdout, cmd.Stderr = r.dir, []string{}, log, log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // The result is in cmd.ProcessState.
		close(p.exited)
	}()
	r.cleanups = append(r.cleanups, p.kill)
	return p, nil
}

// kill is kill -9. It returns once the process has gone.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // It may have exited already.
	<-p.exited
}

func (p *process) alive() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// await polls until the process is ready.
func (p *process) await(ctx context.Context, ready func() bool) error {
	for !ready() {
		if !p.alive() || !sleep(ctx, 5*time.Millisecond) {
			return fmt.Errorf("%s did not start; see %s", p.cmd.Path, p.log)
		}
	}
	return nil
}

// The fields of /proc/PID/status that [process.memory] reads.
const (
	resident     = "VmRSS"
	peakResident = "VmHWM"
)

func (p *process) memory(field string) (size, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(status), field+":")
	var kib size
	if _, err := fmt.Sscan(value, &kib); err != nil {
		return 0, fmt.Errorf("read %s of process %d: %w", field, p.cmd.Process.Pid, err)
	}
	return kib << 10, nil
}

// A size is a number of bytes.
type size uint64

func (s size) String() string { return fmt.Sprintf("%d MiB", s>>20) }

func (s *size) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	*s = size(n)
	return err
}

// A redis is a server that keeps nothing on disk, so a restart loses all it held.
type redis struct {
	*process
	addr *net.TCPAddr
}

func (r *rig) startRedis(ctx context.Context) (*redis, error) {
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	server := &redis{addr: free.Addr().(*net.TCPAddr)}
	if err := free.Close(); err != nil {
		return nil, err
	}
	return server, server.start(ctx, r)
}

func (s *redis) start(ctx context.Context, r *rig) (err error) {
	s.process, err = r.start(ctx, "redis-server", "--bind", "127.0.0.1", "--port", strconv.Itoa(s.addr.Port), "--save", "")
	if err != nil {
		return err
	}
	return s.await(ctx, func() bool {
		conn, err := net.DialTCP("tcp", nil, s.addr)
		return err == nil && conn.Close() == nil
	})
}

func (s *redis) url() string { return "redis://" + s.addr.String() }
