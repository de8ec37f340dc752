package main

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/display"
	"github.com/pleat/pleat/policy"
)

type checkCmd struct {
	File string `arg:"" optional:"" help:"The config file. The same as --config."`
	routeFlags
}

func (*checkCmd) Help() string {
	return `It reads the config as serve would with the same flags and environment, and calls nothing.

Examples:

	pleat check pleat.yaml
	pleat check pleat.yaml --upstream https://api.openai.com/v1`
}

func (c *checkCmd) Run(ctx *kong.Context) error {
	c.Config = cmp.Or(c.File, c.Config)
	config, err := c.load()
	if err != nil {
		fmt.Fprintln(os.Stderr, err) // With no prefix, editors can follow each "file:line".
		ctx.Exit(1)
		return nil
	}
	var out strings.Builder
	fmt.Fprintf(&out, "%s is valid: %s\n", cmp.Or(c.Config, "The default config"), display.Count(len(config.Routes), "route"))
	for _, route := range config.Routes {
		fmt.Fprintf(&out, "\nroute %s\n", display.Printable(route.Name, ' '))
		for _, fact := range describe(route) {
			fmt.Fprintf(&out, "  %-9s %s\n", fact.label, display.Printable(fact.text, ' '))
		}
	}
	_, err = fmt.Print(out.String())
	return err
}

type fact struct{ label, text string }

func describe(route *policy.Route) []fact {
	p := route.Policy
	limit := "the model's window"
	if p.Limit > 0 {
		limit = display.Count(p.Limit, "token")
	}
	var steps []string
	for _, step := range p.Steps {
		steps = append(steps, step.Name())
	}
	facts := []fact{
		{"matches", route.Conditions()},
		{"upstream", origin(route.Upstream)},
		{"policy", p.Name},
		{"limit", limit},
		{"folds", whenItFolds(p.Policy)},
		{"steps", cmp.Or(strings.Join(steps, ", "), "none but the last resort")},
	}
	if len(p.Hooks) > 0 {
		facts = append(facts, fact{"hooks", strconv.Itoa(len(p.Hooks))})
	}
	if p.TenantHeader != "" {
		facts = append(facts, fact{"tenant", "from " + p.TenantHeader})
	}
	return facts
}

func whenItFolds(p compaction.Policy) string {
	when := "at " + threshold(p.Trigger) + ", down to " + threshold(p.Target)
	switch {
	case !p.Auto:
		when = "only when asked"
	case p.Always:
		when = "on every request"
	}
	if p.Shadow {
		when += " (shadow: reported, not applied)"
	}
	return when
}

func threshold(t compaction.Threshold) string {
	if t > 1 {
		return display.Count(int(t), "token")
	}
	return fmt.Sprintf("%.3g%%", 100*t)
}
