package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/display"
	"github.com/pleat/pleat/internal/telemetry"
	"github.com/pleat/pleat/proxy"
)

type compactCmd struct {
	conversationFile
	Instructions string   `placeholder:"TEXT" help:"What the summary should attend to."`
	Model        string   `placeholder:"NAME" help:"Model that writes this summary. Default: the policy's, else the file's."`
	Path         string   `placeholder:"PATH" help:"Path that the client posts to, with its route's prefix. Default: the API's usual one."`
	Header       []string `placeholder:"'NAME: VALUE'" sep:"none" help:"A header that the client sends, for its route, tenant or credential. May be repeated."`
	Proxy        string   `placeholder:"URL" help:"Ask the Pleat that runs at this URL, in place of the flags below."`
	routeFlags
	storeFlags
}

func (*compactCmd) Help() string {
	return `The fold is stored, so a proxy with the same store, upstream and policy uses it when the conversation goes on with the same key. The key comes from OPENAI_API_KEY, or from ANTHROPIC_API_KEY for the Messages API.

Examples:

	pleat compact request.json --upstream https://api.openai.com/v1 --model gpt-5-mini
	pleat compact request.json --proxy http://127.0.0.1:8484 --instructions "Keep order numbers."`
}

func (c *compactCmd) Run() error {
	req, err := c.read()
	if err != nil {
		return err
	}
	if c.Proxy != "" {
		return c.ask(c.Proxy, req)
	}
	config, err := c.load()
	if err != nil {
		return err
	}
	var did tally
	front, err := c.startPrivate(proxy.Options{Config: config, Log: newLog(zerolog.WarnLevel), Observers: []telemetry.Observer{&did}})
	if err != nil {
		return err
	}
	err = c.ask("http://"+front.addr, req)
	_, stopErr := front.stop(context.Background(), compaction.HookTimeout)
	// A proxy keeps in memory what its store cannot take, but this one is about to exit.
	if err == nil && did.storeErrors.Load() > 0 {
		err = errors.New("the store was down or slow, so the fold may not have been saved: run this again")
	}
	return errors.Join(err, stopErr)
}

// ask has the proxy at base fold the conversation, and prints its answer.
func (c *compactCmd) ask(base string, conversation *history.Request) error {
	req, err := c.request(base, conversation)
	if err != nil {
		return err
	}
	// Unlike a client, a transport follows no redirect, which would take the key along.
	resp, err := http.DefaultTransport.RoundTrip(req)
	if err != nil {
		return fmt.Errorf("no answer from a Pleat at %s: %w", req.URL.Host, err)
	}
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		return refusalOf(resp)
	}
	_, err = io.Copy(os.Stdout, resp.Body)
	return err
}

func (c *compactCmd) request(base string, conversation *history.Request) (*http.Request, error) {
	target, ok := parseHTTPURL(base)
	if !ok {
		return nil, errors.New("--proxy must be a URL such as http://127.0.0.1:8484")
	}
	body, err := json.Marshal(struct {
		Path         string         `json:"path"`
		Request      jsontext.Value `json:"request"`
		Instructions string         `json:"instructions,omitempty"`
		Model        string         `json:"model,omitempty"`
	}{cmp.Or(c.Path, conversation.Dialect.Path()), conversation.Body, c.Instructions, c.Model},
		jsontext.PreserveRawStrings(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil, err
	}
	// The URL may be the one that OpenAI clients are given.
	target.Path = strings.TrimSuffix(strings.TrimSuffix(target.Path, "/"), "/v1") + "/pleat/compact"
	req, err := http.NewRequest(http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header = usualHeaders(conversation.Dialect)
	for _, line := range c.Header {
		name, value, ok := strings.Cut(line, ":")
		if !ok {
			return nil, errors.New(`--header must be written "NAME: VALUE"`)
		}
		req.Header.Set(name, strings.TrimSpace(value))
	}
	return req, nil
}

// usualHeaders are those of the dialect's SDKs. Local servers need no key.
func usualHeaders(d history.Dialect) http.Header {
	h := http.Header{"Content-Type": {"application/json"}}
	if d == history.Messages {
		h.Set("Anthropic-Version", "2023-06-01")
		if key := os.Getenv("ANTHROPIC_API_KEY"); key != "" {
			h.Set("X-Api-Key", key)
		}
	} else if key := os.Getenv("OPENAI_API_KEY"); key != "" {
		h.Set("Authorization", "Bearer "+key)
	}
	return h
}

// refusalOf reads the message that every dialect puts in the same place.
func refusalOf(resp *http.Response) error {
	var reply struct {
		Error struct {
			Message string `json:"message"`
		} `json:"error"`
	}
	_ = json.UnmarshalRead(io.LimitReader(resp.Body, 1<<20), &reply) // Without one, the status must do.
	return fmt.Errorf("not folded (status %d): %s", resp.StatusCode,
		display.Printable(cmp.Or(reply.Error.Message, http.StatusText(resp.StatusCode)), ' '))
}
