package admin

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/history"
	"github.com/pleat/pleat/internal/telemetry"
)

// What is kept of one fold, however long its history is.
const (
	laneCells       = 240 // the width of an outcome's picture
	maxRanges       = 6   // named for one outcome
	maxExcerpts     = 25  // for one outcome
	maxExcerptBytes = 180
	maxSummaryBytes = 16 << 10
)

// A fold is the dashboard's record of one fold.
type fold struct {
	Number                        int // within its conversation, from 1
	Time                          time.Time
	ID, Result, Reason, Trigger   string
	Steps, SummaryModel           string
	Shadow                        bool
	Duration                      time.Duration
	TokensBefore, TokensAfter     int
	MessagesBefore, MessagesAfter int
	Usage                         compaction.Usage
	Outcomes                      []*outcome
	Summary                       string // only if content is shown

	bytes int // an estimate of what it holds
}

// An outcome is all the messages that met one fate for one reason.
type outcome struct {
	Fate, Why        string
	Messages, Tokens int
	Excerpts         []excerpt // of the first ones, and only if content is shown

	ranges []string // the first ones
	runs   int
	lane   [laneCells]bool // where in the history they are
}

type excerpt struct {
	Number int // from 1
	Role   history.Role
	Text   string
}

func newFold(e *telemetry.Fold, showContent bool) *fold {
	f := &fold{
		Time: time.Now(), ID: e.ID, Result: e.Result, Reason: e.Reason, Trigger: e.Trigger,
		Steps: strings.Join(e.Steps, ", "), SummaryModel: telemetry.Label(e.SummaryModel), Shadow: e.Shadow,
		Duration:     time.Duration(e.DurationMS) * time.Millisecond,
		TokensBefore: e.TokensBefore, TokensAfter: e.TokensAfter,
		MessagesBefore: e.MessagesBefore, MessagesAfter: e.MessagesAfter, Usage: e.Usage,
	}
	if showContent {
		f.Summary = clip(e.Summary, maxSummaryBytes)
	}
	const smallStrings = 256
	f.bytes = int(unsafe.Sizeof(*f)) + smallStrings + len(f.Summary)
	for _, run := range e.Runs {
		o := f.outcome(run)
		o.add(run, e.Runs[len(e.Runs)-1].To)
		for i := run.From; showContent && e.Excerpt != nil && i < run.To && len(o.Excerpts) < maxExcerpts; i++ {
			role, text := e.Excerpt(i)
			o.Excerpts = append(o.Excerpts, excerpt{i + 1, role, clip(text, maxExcerptBytes)})
		}
	}
	for _, o := range f.Outcomes {
		f.bytes += int(unsafe.Sizeof(*o)) + smallStrings + cap(o.Excerpts)*(int(unsafe.Sizeof(excerpt{}))+maxExcerptBytes)
	}
	fates := []string{compaction.Kept, compaction.Pruned, compaction.Folded}
	slices.SortStableFunc(f.Outcomes, func(a, b *outcome) int {
		return cmp.Compare(slices.Index(fates, a.Fate), slices.Index(fates, b.Fate))
	})
	return f
}

// outcome returns the outcome that run belongs to, adding it if it is new.
func (f *fold) outcome(run compaction.Run) *outcome {
	for _, o := range f.Outcomes {
		if o.Fate == run.Fate && o.Why == run.Why {
			return o
		}
	}
	o := &outcome{Fate: run.Fate, Why: run.Why}
	f.Outcomes = append(f.Outcomes, o)
	return o
}

// add counts a run from a history of n messages.
func (o *outcome) add(run compaction.Run, n int) {
	o.Messages += run.To - run.From
	o.Tokens += run.Tokens
	if o.runs++; o.runs <= maxRanges {
		name := strconv.Itoa(run.From + 1)
		if run.To > run.From+1 {
			name += "–" + strconv.Itoa(run.To)
		}
		o.ranges = append(o.ranges, name)
	}
	for cell := run.From * laneCells / max(n, 1); cell*n < run.To*laneCells; cell++ {
		o.lane[cell] = true
	}
}

// Ranges names the messages by their place in the history, from 1.
func (o *outcome) Ranges() string {
	s := strings.Join(o.ranges, ", ")
	if o.runs > maxRanges {
		s += ", …"
	}
	return s
}

// LaneWidth is the width of [outcome.Lane].
func (*outcome) LaneWidth() int { return laneCells }

// Lane is an SVG path, laneCells wide and one high, that covers the messages.
func (o *outcome) Lane() string {
	var path strings.Builder
	for from := 0; from < laneCells; from++ {
		to := from
		for to < laneCells && o.lane[to] {
			to++
		}
		if to > from {
			fmt.Fprintf(&path, "M%d 0H%dV1H%dZ", from, to, from)
		}
		from = to
	}
	return path.String()
}

// clip returns the start of s as a copy, which does not keep the rest alive.
func clip(s string, size int) string {
	if len(s) > size {
		s = s[:size] + "…"
	}
	return strings.Clone(strings.ToValidUTF8(s, ""))
}
