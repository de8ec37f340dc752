package main

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"

	"github.com/pleat/pleat/internal/store"
	"github.com/pleat/pleat/policy"
)

type limitFlag struct {
	Limit int `placeholder:"TOKENS" help:"Most input tokens to send. Default: what the model's window allows."`
}

// routeFlags decide where requests go and how they are folded.
type routeFlags struct {
	Upstream string `placeholder:"URL" help:"Base URL that the client had before, such as https://api.openai.com/v1."`
	limitFlag
	Config string `placeholder:"FILE" help:"YAML file of routes and policies. Flags win over it."`
}

// load reads the config, in which every route must have an upstream.
func (f routeFlags) load() (*policy.Config, error) {
	config, err := policy.Load(f.Config, policy.Options{Upstream: f.Upstream, Limit: f.Limit})
	if err != nil {
		return nil, err
	}
	return config, config.CheckUpstreams()
}

type storeFlags struct {
	Store     string   `placeholder:"WHERE" help:"Where folds are kept: a SQLite file, \"memory\" or a redis:// URL. Default: pleat.db in the user's state folder."`
	StoreSize byteSize `placeholder:"SIZE" default:"1GiB" help:"Cap on the SQLite file. Default: ${default}."`
}

func (f storeFlags) location() (string, error) {
	if f.Store != "" {
		return f.Store, nil
	}
	path, err := store.DefaultPath()
	if err != nil {
		return "", fmt.Errorf("%w; name a file with --store, or use --store memory", err)
	}
	return path, nil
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
