package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/pleat/pleat/internal/admin"
	"github.com/pleat/pleat/internal/telemetry"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

type serveCmd struct {
	routeFlags
	storeFlags
	Listen      string        `placeholder:"HOST:PORT" default:"127.0.0.1:8484" help:"Address for clients. Default: ${default}."`
	Admin       string        `placeholder:"HOST:PORT" default:"127.0.0.1:8485" help:"Address of the dashboard, metrics and health checks, or \"off\". Default: ${default}."`
	AdminToken  string        `placeholder:"TOKEN" help:"Token for the dashboard and metrics. Needed if --admin is beyond loopback."`
	ShowContent bool          `help:"Show message text and summaries on the dashboard."`
	Drain       time.Duration `placeholder:"TIME" default:"25s" help:"How long open requests may take to finish when stopping. Default: ${default}."`
	DrainDelay  time.Duration `placeholder:"TIME" help:"How long to fail readiness, still taking requests, before the drain."`
	LogLevel    logLevel      `placeholder:"LEVEL" default:"info" enum:"debug,info,warn,error" help:"One of ${enum}. Default: ${default}."`
}

func (*serveCmd) Help() string {
	return `SIGHUP reloads the config. SIGTERM or Ctrl-C lets open requests finish; a second one stops at once.

Examples:

	pleat serve --upstream http://127.0.0.1:11434/v1 --limit 8000
	PLEAT_ADMIN_TOKEN=secret pleat serve --config pleat.yaml --listen :8484 --admin :8485`
}

func (c *serveCmd) Validate() error {
	if c.Drain < 0 || c.DrainDelay < 0 {
		return errors.New("--drain and --drain-delay must not be negative")
	}
	return nil
}

// A service is a running proxy with its listeners.
type service struct {
	*serveCmd
	log   zerolog.Logger
	front *frontend
	ready atomic.Bool
}

func (c *serveCmd) Run() error {
	// Signals that arrive during start-up wait in these channels.
	stop, reload := make(chan os.Signal, 2), make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	signal.Notify(reload, syscall.SIGHUP)

	s := &service{serveCmd: c, log: newLog(c.LogLevel.level())}
	config, err := c.load()
	if err != nil {
		return err
	}
	limitMemory(config.Limits)
	flushTraces, err := startTracing(s.log)
	if err != nil {
		return err
	}
	defer flushTraces()
	if err := s.start(config); err != nil {
		return err
	}
	for {
		select {
		case <-reload:
			s.reload()
		case <-stop:
			return s.stop(stop)
		case err := <-s.front.failed:
			_ = s.front.proxy.Close()
			return fmt.Errorf("serve: %w", err)
		}
	}
}

// start returns once both listeners are serving. Admin lasts until the process
// exits, so that it can report the drain.
func (s *service) start(config *policy.Config) error {
	listener, err := listen("--listen", s.Listen)
	if err != nil {
		return err
	}
	hello := greeting{baseURL: localURL(listener), config: config}
	options := proxy.Options{Config: config, Log: s.log}
	if s.Admin != "off" {
		if hello.dashboard, options.Observers, err = s.startAdmin(hello.baseURL); err != nil {
			return err
		}
	}
	if s.front, err = s.startFrontend(listener, options); err != nil {
		return err
	}
	s.ready.Store(true)
	hello.print(s.log)
	return nil
}

func (s *service) startAdmin(baseURL string) (url string, observers []telemetry.Observer, err error) {
	listener, err := listen("--admin", s.Admin)
	if err != nil {
		return "", nil, err
	}
	metrics := telemetry.NewMetrics()
	dashboard, err := admin.New(admin.Options{
		Metrics:     metrics,
		Ready:       s.ready.Load,
		Token:       s.AdminToken,
		ShowContent: s.ShowContent,
		Addr:        listener.Addr(),
		BaseURL:     baseURL,
	})
	if err != nil {
		return "", nil, err
	}
	go func() {
		err := newServer(dashboard, s.log).Serve(listener)
		s.log.Error().Err(err).Msg("the admin listener failed")
	}()
	return localURL(listener), []telemetry.Observer{metrics, dashboard}, nil
}

func (s *service) reload() {
	config, err := s.load()
	if err != nil {
		s.log.Error().Err(err).Msg("reload failed, keeping the old config")
		return
	}
	limitMemory(config.Limits)
	s.front.proxy.Reload(config)
	s.log.Info().Int("routes", len(config.Routes)).Msg("reloaded")
}

// stop drains until the deadline, or until a signal on again.
func (s *service) stop(again <-chan os.Signal) error {
	s.ready.Store(false)
	s.log.Info().Stringer("deadline", s.DrainDelay+s.Drain).Msg("draining; signal again to stop at once")
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		<-again
		cancel()
	}()
	select {
	case <-time.After(s.DrainDelay):
	case <-ctx.Done():
	}
	drained, err := s.front.stop(ctx, s.Drain)
	switch {
	case drained:
		s.log.Info().Msg("stopped")
	case ctx.Err() != nil:
		s.log.Warn().Msg("stopped by a second signal, cutting what was still open")
	default:
		s.log.Warn().Msg("stopped at the deadline, cutting what was still open")
	}
	return err
}

// limitMemory makes the collector work harder as buffered bodies near their
// budget, where it would otherwise let the heap reach twice their size.
func limitMemory(limits policy.Limits) {
	// The caches and vocabularies need this much, however small the budget.
	const leastHeadroom = 256 << 20
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limits.BufferBytes + max(limits.BufferBytes/2, leastHeadroom))
	}
}

// startTracing follows the OTEL_ variables. The result sends the last spans.
func startTracing(log zerolog.Logger) (flush func(), err error) {
	shutdown, err := telemetry.StartTracing(context.Background(), version())
	if err != nil {
		return nil, err
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if err := shutdown(ctx); err != nil {
			log.Warn().Err(err).Msg("the last spans were not sent")
		}
	}, nil
}
