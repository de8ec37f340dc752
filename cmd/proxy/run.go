package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/alecthomas/kong"
	"github.com/rs/zerolog"

	"github.com/pleat/pleat/internal/child"
	"github.com/pleat/pleat/internal/telemetry"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

type runCmd struct {
	Command []string `arg:"" passthrough:"partial" help:"The command and its arguments."`
	limitFlag
	Config string `placeholder:"FILE" help:"YAML file whose default policy, models and limits apply. Its routes do not."`
	storeFlags
}

func (*runCmd) Help() string {
	return `The command gets OPENAI_BASE_URL and ANTHROPIC_BASE_URL for a proxy of its own, which forwards to where they pointed before, or else to OpenAI and Anthropic.

Examples:

	pleat run -- claude
	OPENAI_BASE_URL=http://127.0.0.1:11434/v1 pleat run --limit 8000 -- python agent.py`
}

// providers lists the variables that SDKs read, and where they go without them.
var providers = []struct{ route, variable, fallback string }{
	{"openai", "OPENAI_BASE_URL", "https://api.openai.com/v1"},
	{"anthropic", "ANTHROPIC_BASE_URL", "https://api.anthropic.com"},
}

// runGrace is how long the proxy's last work may hold up the command's exit.
const runGrace = time.Second

func (c *runCmd) Run(ctx *kong.Context) error {
	if c.Command[0] == "--" {
		c.Command = c.Command[1:]
	}
	if len(c.Command) == 0 {
		return errors.New("no command follows --")
	}
	config, err := policy.Load(c.Config, policy.Options{Limit: c.Limit})
	if err != nil {
		return err
	}
	bases, err := divert(config)
	if err != nil {
		return err
	}
	limitMemory(config.Limits)
	var did tally
	// A log would scribble over the command's screen.
	front, err := c.startPrivate(proxy.Options{Config: config, Log: zerolog.Nop(), Observers: []telemetry.Observer{&did}})
	if err != nil {
		return err
	}
	var env []string
	for variable, base := range bases {
		base.Scheme, base.Host = "http", front.addr
		env = append(env, variable+"="+base.String())
	}

	code, err := child.Run(c.Command, env)
	if _, err := front.stop(context.Background(), runGrace); err != nil {
		did.StoreError("close")
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "pleat:", err)
	} else {
		fmt.Fprintln(os.Stderr, "pleat:", did.String())
	}
	ctx.Exit(code)
	return nil
}

// divert replaces the config's routes with one for each provider, and returns
// each variable's base URL with the route's prefix added.
//
// A route's upstream is the origin alone. The path stays with the client, so
// that each request reaches the very URL that it would have without Pleat.
func divert(config *policy.Config) (map[string]*url.URL, error) {
	bases := map[string]*url.URL{}
	config.Routes = nil
	for _, p := range providers {
		base, ok := parseHTTPURL(cmp.Or(os.Getenv(p.variable), p.fallback))
		if !ok {
			return nil, fmt.Errorf("%s must be a URL such as %s", p.variable, p.fallback)
		}
		yaml := fmt.Appendf(nil, "routes: [{name: %s, match: {path_prefix: /%[1]s}}]", p.route)
		parsed, err := policy.Parse(p.variable, yaml, policy.Options{})
		if err != nil {
			return nil, err
		}
		route := parsed.Routes[0]
		route.Upstream, route.Policy = &url.URL{Scheme: base.Scheme, Host: base.Host}, config.Policies["default"]
		config.Routes = append(config.Routes, route)
		base.RawPath, base.Path = "/"+p.route+base.EscapedPath(), "/"+p.route+base.Path
		bases[p.variable] = base
	}
	return bases, nil
}
