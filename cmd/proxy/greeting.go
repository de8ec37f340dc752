package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/rs/zerolog"

	"github.com/pleat/pleat/internal/display"
	"github.com/pleat/pleat/policy"
)

// A greeting tells whoever started the proxy where to point their client.
type greeting struct {
	baseURL   string
	dashboard string // empty if admin is off
	config    *policy.Config
}

// print ignores the log's level, since nothing else tells which port 0 became.
func (g greeting) print(log zerolog.Logger) {
	if !onTerminal() {
		log = log.Level(zerolog.InfoLevel)
		line := log.Info().Str("version", version()).Strs("upstreams", g.upstreams()).
			Str("openai_base_url", g.baseURL+"/v1").Str("anthropic_base_url", g.baseURL)
		if g.dashboard != "" {
			line = line.Str("dashboard", g.dashboard)
		}
		line.Msg("listening")
		return
	}
	fmt.Fprintf(os.Stderr, "Pleat %s is ready. Give your client its base URL:\n\n", version())
	fmt.Fprintf(os.Stderr, "  OpenAI style     %s/v1\n  Anthropic style  %[1]s\n\n", g.baseURL)
	fmt.Fprintf(os.Stderr, "  Forwarding to    %s\n", display.Printable(strings.Join(g.upstreams(), ", "), ' '))
	fmt.Fprintf(os.Stderr, "  Dashboard        %s\n\n", cmp.Or(g.dashboard, "off"))
}

func (g greeting) upstreams() []string {
	var origins []string
	for _, route := range g.config.Routes {
		if o := origin(route.Upstream); !slices.Contains(origins, o) {
			origins = append(origins, o)
		}
	}
	return origins
}
