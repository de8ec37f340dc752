package admin

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/pleat/pleat/internal/display"
)

// A chart is the geometry of a conversation's tokens per turn. Positions are
// percentages of the plot, from its top left, so it stretches to any width.
type chart struct {
	Received, Sent, SentArea, Limit string // SVG paths
	Rows, Columns                   []tick
	Marks                           []mark
	Slots                           []slot
	SlotWidth                       percent
}

type tick struct {
	At    percent
	Label string
}

// A mark shows where a boundary came into force.
type mark struct {
	X    percent
	Turn int
	Fold int // its number, or 0 if the fold is not on record here
}

// A slot is the strip of the plot that describes a turn when pointed at.
type slot struct {
	X    percent
	Text string
}

type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) + "%" }

// newChart returns nil for a conversation with no turn.
func newChart(c *conversation) *chart {
	if len(c.Turns) == 0 {
		return nil
	}
	peak := 1
	for _, t := range c.Turns {
		peak = max(peak, t.Received, t.Sent)
	}
	// A limit far above the conversation would flatten it. The legend still names it.
	if limit := c.Latest.Limit; limit <= 4*peak {
		peak = max(peak, limit)
	}
	step := roundStep(peak, 5)
	top := (peak/step + 1) * step
	y := func(tokens int) float64 { return 100 - 100*float64(tokens)/float64(top) }
	width := 100 / float64(len(c.Turns))

	// Each turn is a level step, so that a single one shows and a fold is a cliff.
	line := func(value func(turn) int) string {
		var path strings.Builder
		drawing := false
		for i, t := range c.Turns {
			v := value(t)
			if v == 0 || v > top {
				drawing = false
				continue
			}
			if !drawing {
				fmt.Fprintf(&path, "M%.2f %.2f", float64(i)*width, y(v))
			}
			fmt.Fprintf(&path, "V%.2fH%.2f", y(v), float64(i+1)*width)
			drawing = true
		}
		return path.String()
	}
	ch := &chart{
		Received:  line(func(t turn) int { return t.Received }),
		Sent:      line(func(t turn) int { return max(t.Sent, 1) }),
		Limit:     line(func(t turn) int { return t.Limit }),
		SlotWidth: percent(width),
	}
	ch.SentArea = ch.Sent + "V100H0Z"
	for tokens := 0; tokens <= top; tokens += step {
		ch.Rows = append(ch.Rows, tick{percent(y(tokens)), short(tokens)})
	}
	every := roundStep(len(c.Turns), 8)
	for i, t := range c.Turns {
		x := percent(float64(i) * width)
		ch.Slots = append(ch.Slots, slot{x, t.describe()})
		if t.Number%every == 0 {
			ch.Columns = append(ch.Columns, tick{x + percent(width/2), strconv.Itoa(t.Number)})
		}
		if t.Adopted != "" {
			ch.Marks = append(ch.Marks, mark{x, t.Number, c.foldNumber(t.Adopted)})
		}
	}
	return ch
}

// roundStep returns the least of 1, 2, 5, 10, 20… that covers span in n steps.
func roundStep(span, n int) int {
	for unit := 1; ; unit *= 10 {
		for _, step := range []int{unit, 2 * unit, 5 * unit} {
			if step*n >= span {
				return step
			}
		}
	}
}

func (c *conversation) foldNumber(id string) int {
	for _, f := range c.Folds {
		if f.ID == id {
			return f.Number
		}
	}
	return 0
}

func (t turn) describe() string {
	s := fmt.Sprintf("Turn %d: %s received, %s sent", t.Number, display.Commas(t.Received), display.Commas(t.Sent))
	if notes := t.Notes(); notes != "" {
		s += " (" + notes + ")"
	}
	return s
}

// Notes says what was out of the ordinary about the turn.
func (t turn) Notes() string {
	var notes []string
	note := func(when bool, text string) {
		if when {
			notes = append(notes, text)
		}
	}
	note(t.Shadow, "shadow")
	note(t.Adopted != "", "folded")
	note(t.Stalled, "waited for a summary")
	note(t.Degraded != "", "fallback: "+t.Degraded)
	note(t.Bypass != "", "bypass: "+t.Bypass)
	note(t.Status >= http.StatusMultipleChoices, "status "+strconv.Itoa(t.Status))
	return strings.Join(notes, "; ")
}
