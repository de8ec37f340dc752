package replay

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/display"
	"github.com/pleat/pleat/internal/models"
)

// A Report compares policies on one conversation.
type Report struct {
	File     string          `json:"file"`
	Dialect  history.Dialect `json:"dialect"`
	Model    string          `json:"model"`
	Messages int             `json:"messages"`
	Turns    int             `json:"turns"`
	// ValuesReused counts the exact values that answers took from earlier messages.
	ValuesReused int `json:"values_reused"`
	// Summaries is "placeholder" or "model".
	Summaries string `json:"summaries"`
	// Results has the run without compaction, then the default policy, then the others.
	Results []Result `json:"results"`
	// Findings say what the figures mean, and Notes what they rest on.
	Findings []string `json:"findings"`
	Notes    []string `json:"notes"`
}

// A Result is one run of a conversation.
type Result struct {
	Policy string `json:"policy"`
	// Limit is zero if there is none.
	Limit      int `json:"limit"`
	PeakTokens int `json:"peak_tokens"`
	Folds      int `json:"folds"`
	// Fallbacks counts the folds that the policy's own steps could not complete.
	Fallbacks int `json:"fallbacks"`
	// Refused counts the turns that could not be made to fit. They cost nothing.
	Refused      int     `json:"refused"`
	InputTokens  int     `json:"input_tokens"`
	CachedTokens int     `json:"cached_tokens"`
	CachedShare  float64 `json:"cached_share"`
	// Dollars includes SummaryDollars.
	Dollars        float64 `json:"dollars"`
	SummaryCalls   int     `json:"summary_calls"`
	SummaryDollars float64 `json:"summary_dollars"`
	AssumedPrices  bool    `json:"assumed_prices"`
	// ValuesLost counts the reused values that the prompt no longer showed.
	ValuesLost int `json:"values_lost"`
	// Sent has the input tokens of each turn.
	Sent []int `json:"tokens_sent"`

	longestSummary int // in tokens
}

func newReport(c *Conversation, o Options, results []Result) *Report {
	r := &Report{
		File: c.name, Dialect: c.request.Dialect, Model: c.request.Model,
		Messages: len(c.request.Items), Turns: len(c.turns), Summaries: "placeholder", Results: results,
	}
	if o.Upstream != nil {
		r.Summaries = "model"
	}
	for _, t := range c.turns {
		r.ValuesReused += len(t.reused)
	}
	model, _ := models.Lookup(r.Model)
	override, _ := o.Config.Model(r.Model)
	r.Findings, r.Notes = r.findings(cmp.Or(override.Window, model.MaxInput, model.Window)), r.notes(c, o)
	return r
}

func (r *Report) baseline() *Result { return &r.Results[0] }

func (r *Report) policies() []Result { return r.Results[1:] }

// folded reports whether any policy changed anything.
func (r *Report) folded() bool {
	return slices.ContainsFunc(r.policies(), func(p Result) bool { return p.Folds > 0 })
}

// findings is given the most that the model takes, or zero.
func (r *Report) findings(window int) (findings []string) {
	add := func(format string, args ...any) { findings = append(findings, fmt.Sprintf(format, args...)) }
	baseline := r.baseline()
	if over := slices.IndexFunc(baseline.Sent, func(n int) bool { return n > window }); window > 0 && over >= 0 {
		add("Without compaction, the conversation outgrows the model's %s tokens at turn %d. It is priced as if it had fitted.", display.Commas(window), over+1)
	}
	for _, p := range r.policies() {
		if p.Refused > 0 {
			add("Under %s, %d of %d turns cannot be made to fit, and are refused. Raise the limit.", p.Policy, p.Refused, r.Turns)
		}
		if p.Fallbacks > 0 {
			add("Under %s, the steps are not enough in %d of %d folds, and Pleat drops or cuts messages to fit.", p.Policy, p.Fallbacks, p.Folds)
		}
	}
	if !r.folded() {
		add("%s", r.whyNoFold())
		return findings
	}
	var dearer []string
	for _, p := range r.policies() {
		if p.Dollars > baseline.Dollars {
			dearer = append(dearer, fmt.Sprintf("%s (%s)", p.Policy, change(p.Dollars, baseline.Dollars)))
		}
	}
	if cheapest := r.cheapest(); cheapest != nil {
		caveat := ""
		if cheapest.SummaryCalls == 0 {
			caveat = " but keeps no summary of what it folds"
		}
		add("Cheapest: %s, which saves %s of %s%s.", cheapest.Policy, dollars(baseline.Dollars-cheapest.Dollars), dollars(baseline.Dollars), caveat)
	}
	if len(dearer) > 0 {
		add("Compaction would cost more than it saves under %s: each fold makes the provider read the prompt afresh.", strings.Join(dearer, ", "))
	}
	return findings
}

// cheapest returns the policy that saves most while serving every turn, or nil.
func (r *Report) cheapest() (best *Result) {
	for _, p := range r.policies() {
		if p.Refused == 0 && p.Dollars < cmp.Or(best, r.baseline()).Dollars {
			best = &p
		}
	}
	return best
}

func (r *Report) whyNoFold() string {
	peak := r.baseline().PeakTokens
	lowest := 0
	for _, p := range r.policies() {
		if p.Limit > 0 && (lowest == 0 || p.Limit < lowest) {
			lowest = p.Limit
		}
	}
	switch {
	case lowest == 0:
		return "Nothing is folded, because the model's window is unknown. Set --limit, or --model."
	case peak > lowest:
		return fmt.Sprintf("The conversation passes the limit of %s tokens, but no policy can fold any of it.", display.Commas(lowest))
	}
	return fmt.Sprintf("The conversation never reaches the limit: it peaks at %s of %s tokens, so Pleat would change nothing. To see folds, set a lower --limit.",
		display.Commas(peak), display.Commas(lowest))
}

func (r *Report) notes(c *Conversation, o Options) (notes []string) {
	add := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	if c.assumedModel {
		add("The file names no model, so %s is assumed. Set --model.", r.Model)
	}
	if slices.ContainsFunc(r.Results, func(p Result) bool { return p.AssumedPrices }) {
		add("A model's prices are unknown. Assumed, for a million tokens: $%g in, $%g cached, $%g out. Compare the percentages only.",
			assumedPrice.Input, assumedPrice.CacheRead, assumedPrice.Output)
	}
	longest := slices.MaxFunc(r.Results, func(a, b Result) int { return a.longestSummary - b.longestSummary }).longestSummary
	switch {
	case longest == 0:
	case o.Upstream != nil:
		add("Summaries were written by the real model; everything else is simulated.")
	default:
		add("Summaries are placeholders of up to %d tokens that keep no values. For real ones, set --upstream.", longest)
	}
	add("Costs are at list prices, with a prompt cache that never expires.")
	return notes
}
