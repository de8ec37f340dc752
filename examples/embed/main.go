// Embed runs Pleat inside a Go program, with a compactor of its own that the
// config uses by name.
//
//	go run ./examples/embed -upstream URL
package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net/http"
	"slices"
	"time"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

//go:embed pleat.yaml
var configFile []byte

func main() {
	listen := flag.String("listen", "127.0.0.1:8484", "address to listen on")
	upstream := flag.String("upstream", "", "the provider's base URL")
	flag.Parse()
	pleat, err := newProxy(*upstream)
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: *listen, Handler: pleat, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(errors.Join(server.ListenAndServe(), pleat.Close()))
}

func newProxy(upstream string) (*proxy.Proxy, error) {
	config, err := policy.Parse("pleat.yaml", configFile, policy.Options{
		Upstream:   upstream,
		Compactors: map[string]compaction.Compactor{"current_task": currentTask{}},
	})
	if err != nil {
		return nil, err
	}
	if err := config.CheckUpstreams(); err != nil {
		return nil, err
	}
	return proxy.New(proxy.Options{Config: config})
}

// currentTask forgets finished tasks: it keeps the last user message that it is
// given, and the work done since.
type currentTask struct{}

func (currentTask) Compact(_ context.Context, in compaction.Input) ([]json.RawMessage, error) {
	for i, raw := range slices.Backward(in.Messages) {
		m, err := in.Dialect.Decode(raw)
		if err != nil {
			return nil, err
		}
		// A message that carries a tool result cannot be parted from the call before it.
		if m.Role == history.User && !m.Has(history.Result) {
			return in.Messages[i:], nil
		}
	}
	return in.Messages, nil
}
