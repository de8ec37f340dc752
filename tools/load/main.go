// Load puts the pleat binary under load and faults, and checks what it promises.
//
// Each scenario prints its figures and exits with status 1 if a check fails.
// Everything runs on loopback against a fake provider, and stops by itself. It
// needs Linux, and redis-server for the scenarios with replicas.
//
//	go run ./tools/load faults
//	go run ./tools/load --help
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
)

type commands struct {
	Faults   faultsCmd   `cmd:"" help:"Stream through two replicas while Redis, a replica, the config and the summary model fail or change."`
	Replicas replicasCmd `cmd:"" help:"Compare summary calls and cached share of two replicas with those of one."`
	Crash    crashCmd    `cmd:"" help:"Kill Pleat at random moments, and check its SQLite store each time."`
	Memory   memoryCmd   `cmd:"" help:"Send many large requests at once, under a memory cap."`

	Binary  string        `type:"existingfile" help:"The pleat binary. Default: build it."`
	Timeout time.Duration `default:"20m" help:"Give up after this long."`
}

func main() {
	var c commands
	command := kong.Parse(&c, kong.Name("load"), kong.Description("Put Pleat under load and faults, on loopback."))
	command.FatalIfErrorf(c.run(command))
}

func (c *commands) run(command *kong.Context) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeoutCause(ctx, c.Timeout, errors.New("timed out; see --timeout"))
	defer cancel()
	r, err := newRig(ctx, c.Binary)
	if err != nil {
		return err
	}
	command.BindTo(ctx, (*context.Context)(nil))
	err = errors.Join(command.Run(r), context.Cause(ctx))
	r.close()
	if err != nil {
		return fmt.Errorf("%w\nlogs are in %s", err, r.dir)
	}
	fmt.Println("PASS")
	return os.RemoveAll(r.dir)
}

// figure prints one result.
func figure(name, format string, args ...any) {
	fmt.Printf("%-24s %s\n", name, fmt.Sprintf(format, args...))
}

// check returns an error unless ok.
func check(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}

// A count is a flag for how much work to do.
type count int

func (n count) Validate() error { return check(n >= 1 && n <= 5000, "must be from 1 to 5000") }

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
