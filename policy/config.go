// Package policy reads Pleat's config file: which upstream serves a request,
// and when and how its history is folded.
//
// Start with [Load]. Reading is strict: the error lists every mistake as
// "file:line: message", one to a line, and never quotes a secret.
package policy

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"time"

	"github.com/pleat/pleat/compaction"
)

// defaultName names the policy of routes that name none, and the route of a
// config that has none.
const defaultName = "default"

const maxFileBytes = 1 << 20

// Options are the settings that come from outside the file.
type Options struct {
	// Upstream serves the routes that name none. Middleware needs none.
	Upstream string
	// Limit, unless zero, replaces the limit of every policy.
	Limit int
	// Compactors may be listed by name among a policy's steps.
	Compactors map[string]compaction.Compactor
	// Env looks up ${NAME}. If nil, [os.LookupEnv] does.
	Env func(string) (string, bool)
}

// A Config is a checked config file. It must not change once it is in use.
type Config struct {
	// Routes is never empty.
	Routes []*Route
	// Policies always has one named "default".
	Policies map[string]*Policy
	Limits   Limits

	models []modelRule
}

// A Route sends the requests that it matches to one upstream, under one policy.
type Route struct {
	Name string
	// Upstream is nil if neither the file nor the options name one.
	Upstream *url.URL
	Policy   *Policy

	match conditions
}

// A Policy is a named [compaction.Policy].
type Policy struct {
	compaction.Policy
	Name string
	// TenantHeader, if set, names the header that tells callers apart, in place
	// of their credential.
	TenantHeader string
}

// A Model overrides what Pleat knows of a model. A zero field overrides nothing.
type Model struct {
	Window    int `yaml:"window"`
	MaxOutput int `yaml:"max_output"`
}

// Limits bound what callers and upstreams can make Pleat hold or wait for.
type Limits struct {
	// BodyBytes bounds one request body that Pleat reads.
	BodyBytes int64 `yaml:"body_bytes"`
	// BufferBytes bounds the bodies held at once; TenantBufferBytes, one tenant's.
	BufferBytes       int64 `yaml:"buffer_bytes"`
	TenantBufferBytes int64 `yaml:"tenant_buffer_bytes"`
	// Summaries bounds the summaries being written; TenantSummaries, one tenant's.
	Summaries       int `yaml:"summaries"`
	TenantSummaries int `yaml:"tenant_summaries"`
	// BodyTimeout ends a request whose body has stalled.
	BodyTimeout    time.Duration `yaml:"body_timeout"`
	ConnectTimeout time.Duration `yaml:"connect_timeout"`
	// ReplyTimeout ends the wait for an upstream's headers.
	ReplyTimeout time.Duration `yaml:"reply_timeout"`
	// IdleTimeout ends a reply stream that has gone quiet.
	IdleTimeout time.Duration `yaml:"idle_timeout"`
}

func defaultLimits() Limits {
	return Limits{
		BodyBytes: 128 << 20, BufferBytes: 1 << 30, TenantBufferBytes: 512 << 20,
		Summaries: 64, TenantSummaries: 16,
		BodyTimeout: time.Minute, ConnectTimeout: 10 * time.Second,
		ReplyTimeout: 15 * time.Minute, IdleTimeout: 10 * time.Minute,
	}
}

// Load reads the config file at path. With an empty path it returns the
// defaults: one route that matches everything, under the default policy.
func Load(path string, o Options) (*Config, error) {
	if path == "" {
		return Parse("", nil, o)
	}
	f, err := os.Open(path) //nolint:gosec // The operator names the file.
	if err != nil {
		return nil, fmt.Errorf("read config: %w", err)
	}
	defer func() { _ = f.Close() }()
	data, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, fmt.Errorf("read config: %w", err)
	}
	return Parse(path, data, o)
}

// Parse reads a config from memory. Errors call it name.
func Parse(name string, yaml []byte, o Options) (*Config, error) {
	if len(yaml) > maxFileBytes {
		return nil, fmt.Errorf("%s: over 1 MiB, which is too large for a config file", name)
	}
	if o.Env == nil {
		o.Env = os.LookupEnv
	}
	upstream, optionsErr := o.check()
	r := &reader{options: o}
	c := r.config(r.document(yaml))
	if err := errors.Join(optionsErr, r.err(name)); err != nil {
		return nil, err
	}
	for _, route := range c.Routes {
		if route.Upstream == nil {
			route.Upstream = upstream
		}
	}
	if o.Limit > 0 {
		for _, p := range c.Policies {
			p.Limit = o.Limit
		}
	}
	return c, nil
}

// check returns the upstream, if there is one, and the options' mistakes.
func (o Options) check() (upstream *url.URL, err error) {
	if o.Upstream != "" {
		if upstream, err = parseUpstream(o.Upstream); err != nil {
			err = fmt.Errorf("--upstream %w", err)
		}
	}
	if o.Limit < 0 {
		err = errors.Join(err, errors.New("--limit must be a positive number of tokens"))
	}
	for name, c := range o.Compactors {
		if _, taken := builtinSteps[name]; taken {
			err = errors.Join(err, fmt.Errorf("compactor %q has the name of a built-in step", name))
		} else if c == nil {
			err = errors.Join(err, fmt.Errorf("compactor %q is nil", name))
		}
	}
	return upstream, err
}

const usualUpstreams = `Give the base URL that your client uses now, such as:
  --upstream https://api.openai.com/v1       OpenAI
  --upstream https://api.anthropic.com       Anthropic
  --upstream https://openrouter.ai/api/v1    OpenRouter
  --upstream http://127.0.0.1:11434/v1       Ollama
  --upstream http://127.0.0.1:8080/v1        llama.cpp`

// CheckUpstreams fails unless every route has an upstream. There is no default
// one, so that a key never goes to the wrong provider.
func (c *Config) CheckUpstreams() error {
	for _, route := range c.Routes {
		if route.Upstream != nil {
			continue
		}
		if len(c.Routes) == 1 {
			return errors.New("no upstream. " + usualUpstreams)
		}
		return fmt.Errorf("route %q has no upstream. %s", route.Name, usualUpstreams)
	}
	return nil
}
