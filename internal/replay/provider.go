package replay

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/estimate"
	"github.com/pleat/pleat/internal/reply"
)

// A provider stands where the upstream would, and enters every call in a
// ledger. It accepts a prompt of any size. Turns must come one at a time.
type provider struct {
	dialect history.Dialect
	ledger  *ledger
	// realSummaries lets summary calls through to the network.
	realSummaries bool

	turn  turn // the one being played
	body  bytes.Buffer
	memo  *history.Memo
	cache promptCache
	texts texts
}

func newProvider(c *Conversation, l *ledger, realSummaries bool) *provider {
	return &provider{
		dialect: c.request.Dialect, ledger: l, realSummaries: realSummaries,
		memo: history.NewMemo(64 << 20), texts: maps.Clone(c.texts),
	}
}

func (p *provider) RoundTrip(r *http.Request) (*http.Response, error) {
	switch r.Header.Get("X-Pleat-Purpose") {
	case "":
		return p.complete(r)
	case "summary":
		return p.summarize(r)
	}
	return respond(r, http.StatusNotFound, "{}"), nil
}

func (p *provider) complete(r *http.Request) (*http.Response, error) {
	p.body.Reset()
	prompt, err := readPrompt(r, &p.body, p.memo)
	if err != nil {
		return nil, err
	}
	preamble, counts := count(prompt)
	usage := reply.Usage{Input: preamble + sum(counts), Output: p.turn.outputTokens}
	if known := p.cache.use(prompt); known >= 0 && preamble+sum(counts[:known]) >= minCached {
		usage.CacheRead = preamble + sum(counts[:known])
	}
	if usage.Input >= minCached {
		usage.CacheWrite = usage.Input - usage.CacheRead
	}
	p.ledger.addTurn(prompt.Model, usage, p.texts.missing(prompt, p.turn.reused))
	return answer(r, p.dialect, "ok", usage.Input, usage.Output), nil
}

// summarize may run beside a turn, and beside other summary calls.
func (p *provider) summarize(r *http.Request) (*http.Response, error) {
	prompt, err := readPrompt(r, new(bytes.Buffer), nil)
	if err != nil {
		return nil, err
	}
	preamble, counts := count(prompt)
	usage := reply.Usage{Input: preamble + sum(counts)}
	if p.realSummaries {
		return p.forward(r, prompt, usage.Input)
	}
	text := placeholder(prompt)
	usage.Output = estimate.For(prompt.Model, prompt.Dialect).Text(text)
	p.ledger.addSummary(prompt.Model, usage)
	return answer(r, prompt.Dialect, text, usage.Input, usage.Output), nil
}

// wordLimit is how the engine's summary prompts end.
var wordLimit = regexp.MustCompile(`(\d+) words\.$`)

// placeholder returns a summary that says nothing, at the length that prompt allows.
func placeholder(prompt *history.Request) string {
	const usualWords, tokensIn3Words = 600, 4
	words, text := usualWords, prompt.Message(len(prompt.Items)-1).Text()
	if match := wordLimit.FindStringSubmatch(text[max(0, len(text)-32):]); match != nil {
		words, _ = strconv.Atoi(match[1])
	}
	return strings.Repeat(" placeholder", max(words*tokensIn3Words/3, 1)) // one token each
}

// forward has the real provider write a summary. If that fails the replay
// stops, as its figures would be those of the fallback.
func (p *provider) forward(r *http.Request, prompt *history.Request, estimated int) (*http.Response, error) {
	out := r.Clone(r.Context())
	out.Body = io.NopCloser(bytes.NewReader(prompt.Body))
	response, err := http.DefaultTransport.RoundTrip(out)
	switch {
	case err != nil:
		p.ledger.fail(fmt.Errorf("summary call to %s: %w", r.URL.Host, err))
	case response.StatusCode != http.StatusOK:
		p.ledger.fail(fmt.Errorf("summary call to %s for model %q: HTTP %d %s; check --upstream, --model and the API key",
			r.URL.Host, prompt.Model, response.StatusCode, http.StatusText(response.StatusCode)))
	default:
		reply.Watch(response, func(usage reply.Usage) {
			usage.Input = cmp.Or(usage.Input, estimated)
			p.ledger.addSummary(prompt.Model, usage)
		})
	}
	return response, err
}

// readPrompt reads r's body into buffer, which the result aliases.
func readPrompt(r *http.Request, buffer *bytes.Buffer, memo *history.Memo) (*history.Request, error) {
	_, err := buffer.ReadFrom(r.Body)
	if err := errors.Join(err, r.Body.Close()); err != nil {
		return nil, err
	}
	endpoint, ok := history.EndpointAt(r.URL.Path)
	if !ok {
		return nil, fmt.Errorf("no dialect has the path %q", r.URL.Path)
	}
	return memo.Parse(0, endpoint.Dialect, buffer.Bytes())
}

func count(prompt *history.Request) (preamble int, messages []int32) {
	counter := estimate.For(prompt.Model, prompt.Dialect)
	return counter.Preamble(prompt), prompt.Tokens(counter)
}

func sum(counts []int32) (total int) {
	for _, n := range counts {
		total += int(n)
	}
	return total
}
