package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/display"
	"github.com/pleat/pleat/internal/estimate"
	"github.com/pleat/pleat/internal/models"
	"github.com/pleat/pleat/policy"
)

type countCmd struct {
	conversationFile
	Model  string `placeholder:"NAME" help:"Count as this model does. Default: the file's model."`
	Config string `placeholder:"FILE" help:"YAML file whose models override the built-in windows."`
	JSON   bool   `help:"Print JSON."`
}

func (*countCmd) Help() string {
	return `Examples:

	pleat count request.json
	pleat count --model claude-sonnet-4-5 --json session.jsonl`
}

// A size is a conversation's count. A field that is not known is left out.
type size struct {
	Model    string          `json:"model,omitempty"`
	Dialect  history.Dialect `json:"dialect"`
	Messages int             `json:"messages"`
	Tokens   int             `json:"tokens"`
	Window   int             `json:"window,omitempty"`
	// MaxInput is the model's cap on input, if it has one under its window.
	MaxInput int `json:"max_input,omitempty"`
}

func (c *countCmd) Run() error {
	config, err := policy.Load(c.Config, policy.Options{})
	if err != nil {
		return err
	}
	req, err := c.read()
	if err != nil {
		return err
	}
	s := size{Model: cmp.Or(c.Model, req.Model), Dialect: req.Dialect, Messages: len(req.Items)}
	counter := estimate.For(s.Model, s.Dialect)
	s.Tokens = counter.Request(req)
	if m, _ := config.Model(s.Model); m.Window > 0 {
		s.Window = m.Window
	} else if m, ok := models.Lookup(s.Model); ok {
		s.Window, s.MaxInput = m.Window, m.MaxInput
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(s)
	}
	_, err = fmt.Printf("%s in %s (%s API)\n%s\n",
		display.Count(s.Tokens, "token"), display.Count(s.Messages, "message"), s.Dialect, s.verdict())
	return err
}

// verdict compares the count with what the model takes.
func (s size) verdict() string {
	model, room := display.Printable(s.Model, ' '), cmp.Or(s.MaxInput, s.Window)
	bound := "window"
	if s.MaxInput > 0 {
		bound = "input cap"
	}
	switch {
	case model == "":
		return "The file names no model: give --model for its own count and window."
	case room == 0:
		return fmt.Sprintf("The window of %s is not known: give it under \"models\" in --config.", model)
	case s.Tokens > room:
		return fmt.Sprintf("That is %s over the %s of %s (%s).", display.Commas(s.Tokens-room), bound, model, display.Commas(room))
	}
	return fmt.Sprintf("That is %.1f%% of the %s of %s (%s).", 100*float64(s.Tokens)/float64(room), bound, model, display.Commas(room))
}
