package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/replay"
	"github.com/pleat/pleat/policy"
)

type replayCmd struct {
	Files []string `arg:"" name:"file" help:"A request body, a list of messages or JSON Lines. \"-\" is standard input."`
	limitFlag
	Config  string           `placeholder:"FILE" help:"YAML file whose policies to compare. Default: the default policy and three others."`
	Model   string           `placeholder:"NAME" help:"Model whose counts, window and prices apply. Default: the file's model."`
	Dialect *history.Dialect `placeholder:"API" enum:"chat,messages,responses" help:"The files' API: chat, messages or responses. Default: detected."`
	// PLEAT_UPSTREAM is often set for the proxy, and must not make a replay spend money.
	Upstream string `placeholder:"URL" env:"-" help:"Have the real model at this base URL write the summaries, at your cost. Default: placeholders."`
	JSON     bool   `help:"Print JSON: a list with one report for each file."`
}

func (*replayCmd) Help() string {
	return `It needs no network and no key. With --upstream, the key comes from OPENAI_API_KEY, or from ANTHROPIC_API_KEY for the Messages API.

Examples:

	pleat replay examples/conversation.json --limit 6000
	pleat replay session.jsonl --model claude-sonnet-4-5 --config pleat.yaml --json`
}

func (c *replayCmd) Run() error {
	options, err := c.options()
	if err != nil {
		return err
	}
	var reports []*replay.Report
	for i, file := range c.Files {
		report, err := c.replay(file, options)
		switch {
		case err != nil:
			return err
		case c.JSON:
			reports = append(reports, report)
			continue
		case i > 0:
			fmt.Println()
		}
		if _, err := fmt.Print(report); err != nil {
			return err
		}
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(reports)
	}
	return nil
}

func (c *replayCmd) options() (o replay.Options, err error) {
	if c.Upstream != "" {
		var ok bool
		if o.Upstream, ok = parseHTTPURL(c.Upstream); !ok {
			return o, errors.New("--upstream must be a base URL such as https://api.openai.com/v1")
		}
	}
	o.Config, err = replay.LoadConfig(c.Config, policy.Options{Limit: c.Limit})
	return o, err
}

func (c *replayCmd) replay(file string, o replay.Options) (*replay.Report, error) {
	saved, err := conversationFile{File: file, Dialect: c.Dialect}.read()
	if err != nil {
		return nil, err
	}
	if file == "-" {
		file = "standard input"
	}
	conversation, err := replay.NewConversation(file, saved, c.Model)
	if err != nil {
		return nil, err
	}
	o.Header = usualHeaders(saved.Dialect)
	if onTerminal() {
		var erase func()
		o.Progress, erase = showProgress(o.Steps(conversation))
		defer erase()
	}
	return replay.Compare(context.Background(), conversation, o)
}

// showProgress draws a bar on standard error once a run has proved to be long.
func showProgress(steps int) (step, erase func()) {
	const long = 500 * time.Millisecond
	bar := progressbar.NewOptions(steps, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("Replaying"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	start := time.Now()
	var done atomic.Int64
	step = func() {
		if n := done.Add(1); time.Since(start) > long {
			_ = bar.Set64(n) // A bar that cannot be drawn is no reason to stop.
		}
	}
	return step, func() { _ = bar.Clear() }
}
