package store

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) {
	if path := os.Getenv(writerEnv); path != "" {
		writeUntilKilled(path)
	}
	goleak.VerifyTestMain(m)
}

// testPatience keeps a busy machine from tripping the breaker in tests that are about something else.
const testPatience = 2000

func fingerprint(name any) Fingerprint { return sha256.Sum256(fmt.Append(nil, name)) }

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func backendAt(tb testing.TB, location string, o Options) backend {
	tb.Helper()
	b, err := newBackend(location, o)
	must(tb, err)
	return b
}

func storeOver(tb testing.TB, b backend, patience int, o Options) *Store {
	tb.Helper()
	s, err := newStore(b, patience, o)
	must(tb, err)
	tb.Cleanup(func() { must(tb, s.Close()) })
	return s
}

// healthyStore opens the store at location and waits until it is healthy.
func healthyStore(tb testing.TB, location string, o Options) *Store {
	tb.Helper()
	s := storeOver(tb, backendAt(tb, location, o), testPatience, o)
	eventually(tb, "the store is healthy", s.healthy)
	return s
}

func eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("timed out waiting until %s", what)
		}
	}
}

// get returns the value under the fingerprint of name, or "absent".
func get(s *Store, name any) string {
	values, _ := s.Get(context.Background(), []Fingerprint{fingerprint(name)})
	if values[0] == nil {
		return "absent"
	}
	return string(values[0])
}

func wantValue(tb testing.TB, s *Store, name any, want string) {
	tb.Helper()
	if got := get(s, name); got != want {
		tb.Errorf("Get(%v) = %.40q, want %.40q", name, got, want)
	}
}

func swap(s *Store, name any, old, value string) string {
	return string(s.Swap(context.Background(), fingerprint(name), []byte(old), []byte(value)))
}

func wantSwap(tb testing.TB, s *Store, name any, old, value, want string) {
	tb.Helper()
	if got := swap(s, name, old, value); got != want {
		tb.Errorf("Swap(%v, %.40q, %.40q) = %.40q, want %.40q", name, old, value, got, want)
	}
}

// stored returns what b itself holds under the fingerprint of name, unsealed.
func stored(b backend, name any) string {
	fp := fingerprint(name)
	records, err := b.get([]key{keyOf(fp)})
	if err != nil {
		return err.Error()
	}
	return string(unseal(fp, records[0]))
}

func tempFile(tb testing.TB) string { return filepath.Join(tb.TempDir(), "store.db") }

// kinds holds, for each backend, a function that makes an empty one and returns a way to connect replicas to it.
var kinds = []struct {
	name  string
	start func(testing.TB) func() backend
}{
	{"memory", func(testing.TB) func() backend {
		b := newMemory()
		return func() backend { return b }
	}},
	{"sqlite", func(tb testing.TB) func() backend {
		path := tempFile(tb)
		return func() backend { return backendAt(tb, path, Options{}) }
	}},
	{"redis", func(tb testing.TB) func() backend {
		server := startRedis(tb)
		return func() backend { return backendAt(tb, server.url(), Options{}) }
	}},
}

const redisPassword = "hunter2"

type redisServer struct {
	tb   testing.TB
	port string
	kill func()
}

func startRedis(tb testing.TB) *redisServer {
	tb.Helper()
	if _, err := exec.LookPath("redis-server"); err != nil {
		tb.Skip("redis-server is not installed")
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(tb, err)
	r := &redisServer{tb: tb, port: strconv.Itoa(l.Addr().(*net.TCPAddr).Port)}
	must(tb, l.Close())
	r.start()
	return r
}

func (r *redisServer) url() string { return "redis://:" + redisPassword + "@127.0.0.1:" + r.port }

func (r *redisServer) start() {
	cmd := exec.Command("redis-server", "--bind", "127.0.0.1", "--port", r.port, "--requirepass", redisPassword,
		"--save", "", "--dir", r.tb.TempDir())
	must(r.tb, cmd.Start())
	r.kill = sync.OnceFunc(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	r.tb.Cleanup(r.kill)
	eventually(r.tb, "redis-server listens", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+r.port)
		return err == nil && conn.Close() == nil
	})
}

func (r *redisServer) do(args ...any) any {
	client := redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + r.port, Password: redisPassword, Protocol: 2})
	reply, err := client.Do(context.Background(), args...).Result()
	must(r.tb, err)
	must(r.tb, client.Close())
	return reply
}
