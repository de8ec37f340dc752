package admin

import (
	"fmt"
	"html/template"
	"math"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/pleat/pleat/internal/display"
)

// unknown stands for a figure that there is no data for.
const unknown = "–"

var formats = template.FuncMap{
	"commas": display.Commas, "count": display.Count,
	"short": short, "share": share, "change": change, "dollars": dollars, "net": netCost,
}

// short writes n to about three digits: 950, 12.3k, 456k, 1.2M.
func short(n int) string {
	v, unit := float64(n), ""
	for _, larger := range []string{"k", "M", "B"} {
		if math.Abs(v) >= 999.5 {
			v, unit = v/1000, larger
		}
	}
	if math.Abs(v) >= 100 {
		v = math.Round(v)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", v), ".0") + unit
}

func share(part, whole int) string {
	if whole == 0 {
		return unknown
	}
	return fmt.Sprintf("%.0f%%", 100*float64(part)/float64(whole))
}

// change compares what was sent with what was received.
func change(sent, received int) string {
	switch {
	case sent < received:
		return share(received-sent, received) + " fewer than"
	case sent > received:
		return share(sent-received, received) + " more than"
	default:
		return "all of"
	}
}

// dollars shows cents, and more digits for sums that cents would hide.
func dollars(v float64) string {
	if v != 0 && v < 0.1 {
		return fmt.Sprintf("$%.4f", v)
	}
	return "$" + humanize.FormatFloat("#,###.##", v)
}

// netCost writes the change in the bill, with its sign.
func netCost(c cost) string {
	switch c.Verdict() {
	case "":
		return unknown
	case "less":
		return "−" + dollars(-c.Net())
	case "more":
		return "+" + dollars(c.Net())
	default:
		return dollars(0)
	}
}

// Verdict is "less", "more" or "same", or empty if no request was priced.
func (c cost) Verdict() string {
	const leastShown = 0.00005
	switch {
	case c.Priced == 0:
		return ""
	case c.Net() <= -leastShown:
		return "less"
	case c.Net() >= leastShown:
		return "more"
	default:
		return "same"
	}
}
