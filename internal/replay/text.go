package replay

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"

	"github.com/guptarohit/asciigraph"

	"github.com/pleat/pleat/internal/display"
)

// String returns the report for a terminal: a table, a chart, and what they mean.
func (r *Report) String() string {
	var out strings.Builder
	fmt.Fprintf(&out, "%s: %d messages, %d turns, %s API, %s\n\n", quoteIfUnsafe(r.File), r.Messages, r.Turns, r.Dialect, quoteIfUnsafe(r.Model))
	out.WriteString(r.table())
	if r.folded() && r.Turns > 1 {
		out.WriteString("\n" + r.chart())
	}
	for _, paragraph := range [][]string{r.Findings, r.Notes} {
		if len(paragraph) > 0 {
			out.WriteString("\n")
		}
		for _, line := range paragraph {
			out.WriteString(quoteIfUnsafe(line) + "\n")
		}
	}
	return out.String()
}

func (r *Report) table() string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', tabwriter.AlignRight)
	width := 0
	for _, p := range r.Results {
		width = max(width, len(p.Policy))
	}
	row := func(name string, cells ...string) {
		_, _ = fmt.Fprintf(table, "%-*s\t%s\t\n", width, quoteIfUnsafe(name), strings.Join(cells, "\t"))
	}
	row("policy", "limit", "peak tokens", "folds", "cached", "cost", "change", "summaries", "values lost")
	for i, p := range r.Results {
		limit, difference, summaries := "-", "-", "-"
		if p.Limit > 0 {
			limit = display.Commas(p.Limit)
		}
		if i > 0 {
			difference = change(p.Dollars, r.baseline().Dollars)
		}
		if p.SummaryCalls > 0 {
			summaries = fmt.Sprintf("%d for %s", p.SummaryCalls, dollars(p.SummaryDollars))
		}
		row(p.Policy, limit, display.Commas(p.PeakTokens), strconv.Itoa(p.Folds), fmt.Sprintf("%.1f%%", 100*p.CachedShare),
			dollars(p.Dollars), difference, summaries, fmt.Sprintf("%d of %d", p.ValuesLost, r.ValuesReused))
	}
	_ = table.Flush() // A Builder does not fail.
	return out.String()
}

// chart draws the first policy that folds, against the limit and no compaction.
func (r *Report) chart() string {
	const width, height = 72, 12
	p := r.policies()[slices.IndexFunc(r.policies(), func(p Result) bool { return p.Folds > 0 })]
	// The history can be many times the limit, which would flatten the folds.
	top := float64(max(p.Limit, p.PeakTokens)) * 1.2
	if p.Limit == 0 || p.Limit > r.baseline().PeakTokens {
		top = float64(r.baseline().PeakTokens)
	}
	columns := func(sent []int) []float64 {
		values := make([]float64, width)
		for x := range values {
			from := x * len(sent) / width
			if values[x] = float64(slices.Max(sent[from:max(from+1, (x+1)*len(sent)/width)])); values[x] > top {
				values[x] = math.NaN()
			}
		}
		return values
	}
	series := [][]float64{columns(r.baseline().Sent), columns(p.Sent)}
	characters := []asciigraph.CharSet{asciigraph.CreateCharSet("·"), asciigraph.DefaultCharSet}
	legend := fmt.Sprintf("Input tokens per turn:  ─── %s  ··· %s", quoteIfUnsafe(p.Policy), baselineName)
	if p.Limit > 0 && float64(p.Limit) <= top {
		series = slices.Insert(series, 0, columns([]int{p.Limit}))
		characters = slices.Insert(characters, 0, asciigraph.CreateCharSet("="))
		legend += "  === limit"
	}
	plot := asciigraph.PlotMany(series, asciigraph.SeriesChars(characters...),
		asciigraph.Height(height), asciigraph.LowerBound(0), asciigraph.UpperBound(top),
		asciigraph.YAxisValueFormatter(func(tokens float64) string { return display.Commas(int(math.Round(tokens))) }),
		asciigraph.XAxisRange(1, float64(r.Turns)),
		asciigraph.XAxisValueFormatter(func(turn float64) string { return fmt.Sprintf("%.0f", turn) }))
	return legend + "\n" + plot + "\n"
}

func dollars(amount float64) string {
	if amount < 1 {
		return fmt.Sprintf("$%.3f", amount)
	}
	return fmt.Sprintf("$%.2f", amount)
}

func change(now, before float64) string {
	percent := 100 * (now/before - 1)
	switch {
	case percent == 0:
		return "0%"
	case math.Abs(percent) < 1:
		return fmt.Sprintf("%+.1f%%", percent)
	}
	return fmt.Sprintf("%+.0f%%", percent)
}

// quoteIfUnsafe keeps text from a file from steering the terminal, and shows what it held.
func quoteIfUnsafe(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
		return strconv.QuoteToGraphic(text)
	}
	return text
}
