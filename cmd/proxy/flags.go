package main

import (
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/pleat/pleat/internal/store"
	"github.com/pleat/pleat/policy"
	"github.com/pleat/pleat/proxy"
)

type limitFlag struct {
	Limit tokenCount `placeholder:"TOKENS" help:"Most input tokens to send. Default: what the model's window allows."`
}

// routeFlags decide where requests go and how they are folded.
type routeFlags struct {
	Upstream string `placeholder:"URL" help:"Base URL that the client had before, such as https://api.openai.com/v1."`
	limitFlag
	Config string `placeholder:"FILE" help:"YAML file of routes and policies. Flags win over it."`
}

// load reads the config, in which every route must have an upstream.
func (f routeFlags) load() (*policy.Config, error) {
	config, err := policy.Load(f.Config, policy.Options{Upstream: f.Upstream, Limit: int(f.Limit)})
	if err != nil {
		return nil, err
	}
	return config, config.CheckUpstreams()
}

type storeFlags struct {
	Store     string   `placeholder:"WHERE" help:"Where folds are kept: a SQLite file, \"memory\" or a redis:// URL. Default: pleat.db in the user's state folder."`
	StoreSize byteSize `placeholder:"SIZE" default:"1GiB" help:"Cap on the SQLite file. Default: ${default}."`
}

// newProxy builds a proxy on the store that the flags name.
func (f storeFlags) newProxy(o proxy.Options) (*proxy.Proxy, error) {
	o.Store, o.StoreMaxBytes = f.Store, int64(f.StoreSize)
	if o.Store == "" {
		var err error
		if o.Store, err = store.DefaultPath(); err != nil {
			return nil, fmt.Errorf("%w; name a file with --store, or use --store memory", err)
		}
	}
	return proxy.New(o)
}

type tokenCount int

func (n tokenCount) Validate() error {
	if n < 0 {
		return errors.New("must not be negative")
	}
	return nil
}

type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	if err != nil || n == 0 || n > math.MaxInt64 {
		return fmt.Errorf("%q is not a size such as 500MB or 2GiB", text)
	}
	*s = byteSize(n)
	return nil
}
