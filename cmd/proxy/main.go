// Pleat is a reverse proxy for LLM APIs that folds long histories to fit.
//
// Run it with --help for its commands and flags.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kong"
)

type commands struct {
	Serve   serveCmd   `cmd:"" default:"withargs" help:"Run the proxy. This is the default command."`
	Run     runCmd     `cmd:"" help:"Run a command behind a private proxy."`
	Check   checkCmd   `cmd:"" help:"Check a config file and say what its routes do."`
	Count   countCmd   `cmd:"" help:"Count the tokens of a saved conversation."`
	Compact compactCmd `cmd:"" help:"Fold a saved conversation now."`
	Replay  replayCmd  `cmd:"" help:"Compare policies on a saved conversation, offline."`
	Version versionCmd `cmd:"" help:"Print the version."`
}

const description = `Pleat is a reverse proxy for LLM APIs. Short requests pass through untouched; longer histories are folded to fit.

Examples:

	pleat --upstream https://api.openai.com/v1
	pleat --upstream https://api.anthropic.com --limit 100000
	pleat --config pleat.yaml --store redis://127.0.0.1:6379
	pleat run -- python agent.py
	pleat count conversation.json`

func main() {
	unsetEmptyVariables()
	parser := kong.Must(new(commands),
		kong.Name("pleat"),
		kong.Description(description),
		kong.DefaultEnvars("PLEAT"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true, FlagsLast: true, WrapUpperBound: 110}),
		kong.Help(printHelp),
	)
	command, err := parser.Parse(os.Args[1:])
	if err != nil {
		fmt.Fprintf(os.Stderr, "pleat: %v (see pleat --help)\n", err)
		os.Exit(2)
	}
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "pleat:", err)
		os.Exit(1)
	}
}

// unsetEmptyVariables makes PLEAT_LIMIT= mean the default, since templates
// write that for a setting that was left out.
func unsetEmptyVariables() {
	for _, entry := range os.Environ() {
		if name, value, _ := strings.Cut(entry, "="); value == "" && strings.HasPrefix(name, "PLEAT_") {
			_ = os.Unsetenv(name)
		}
	}
}

// printHelp adds the flags of serve to the top-level help, as they work there too.
func printHelp(options kong.HelpOptions, ctx *kong.Context) error {
	if root := ctx.Model; ctx.Selected() == nil {
		root.Flags = append(root.Flags, root.DefaultCmd.Flags...)
	}
	return kong.DefaultHelpPrinter(options, ctx)
}
