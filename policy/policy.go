package policy

import (
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/pleat/pleat/compaction"
)

func (r *reader) policy(n *node) *Policy {
	p := &Policy{Policy: compaction.DefaultPolicy(), Name: n.key}
	var trigger, target compaction.Threshold // zero unless written well
	r.mapping(n, fields{
		"limit": into(r, &p.Limit, intFrom(1)),
		"trigger": into(r, &trigger, func(s string) (compaction.Threshold, error) {
			if p.Always = strings.EqualFold(s, "always"); p.Always {
				return 0, nil
			}
			t, err := parseThreshold(s)
			if err != nil {
				err = errors.New(`must be a share such as 0.75, a count of over 100 tokens, or "always"`)
			}
			return t, err
		}),
		"target":        into(r, &target, parseThreshold),
		"auto":          into(r, &p.Auto, parseBool),
		"shadow":        into(r, &p.Shadow, parseBool),
		"recall":        into(r, &p.Recall, parseBool),
		"tenant_header": into(r, &p.TenantHeader, parseHeaderName),
		"steps": func(n *node) {
			if n.kind != nullNode {
				p.Steps = r.steps(n)
			}
		},
		"hooks": func(n *node) { p.Hooks = r.hooks(n) },
	})
	r.thresholds(n, p, trigger, target)
	return p
}

// parseThreshold refuses counts up to 100, which are surely meant as percentages.
func parseThreshold(s string) (compaction.Threshold, error) {
	v, err := strconv.ParseFloat(digits(s), 64)
	share := v > 0 && v <= 1
	count := v > 100 && v <= math.MaxInt32 && v == math.Trunc(v) && !strings.Contains(s, ".")
	if err != nil || !share && !count {
		return 0, errors.New("must be a share such as 0.4, or a count of over 100 tokens")
	}
	return compaction.Threshold(v), nil
}

func isCount(t compaction.Threshold) bool { return t > 1 }

// thresholds sets the policy's trigger and target, of which zero means not
// given, and checks that target < trigger <= limit.
func (r *reader) thresholds(n *node, p *Policy, trigger, target compaction.Threshold) {
	if trigger != 0 {
		// The default target follows a trigger down, so that a fold stays as deep.
		if isCount(trigger) {
			p.Target = compaction.Threshold(math.Round(float64(trigger * p.Target / p.Trigger)))
		} else if trigger < p.Trigger {
			p.Target *= trigger / p.Trigger
		}
		p.Trigger = trigger
	}
	limit := compaction.Threshold(p.Limit)
	if limit > 0 && trigger > limit {
		r.fail(n.get("trigger").line, `"trigger" must not be over "limit" (lower it, or write a share such as 0.75)`)
	}
	if target == 0 {
		return
	}
	p.Target = target
	if trigger == 0 && n.get("trigger") != nil {
		return // "always", or a mistake
	}
	trigger = p.Trigger
	// A share and a count can be compared only through a limit.
	switch {
	case isCount(trigger) == isCount(target):
	case limit == 0:
		return
	case isCount(trigger):
		target *= limit
	default:
		trigger *= limit
	}
	if target >= trigger {
		r.fail(n.get("target").line, `"target" must be under "trigger" (about half of it works well; the default trigger is 0.75)`)
	}
}
