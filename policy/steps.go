package policy

import (
	"maps"
	"slices"

	"github.com/pleat/pleat/compaction"
	"github.com/pleat/pleat/internal/callout"
)

// builtinSteps holds the function that reads each step's settings. A step whose
// struct has yaml tags needs only a line here.
var builtinSteps = map[string]func(*reader, *node) compaction.Step{
	"prune_tool_results": taggedStep(compaction.NewPrune),
	"sliding":            taggedStep(compaction.NewSliding),
	"summarize":          (*reader).summarize,
	"webhook":            (*reader).webhook,
}

// taggedStep reads settings over a step's defaults.
func taggedStep[S compaction.Step](defaults func() S) func(*reader, *node) compaction.Step {
	return func(r *reader, n *node) compaction.Step {
		step := defaults()
		r.mapping(n, r.tagged(step, 0))
		return step
	}
}

func (r *reader) steps(n *node) []compaction.Step {
	var steps []compaction.Step
	for _, item := range r.list(n) {
		switch {
		case item.kind == scalarNode:
			if name, ok := r.text(item); ok {
				steps = append(steps, r.step(name, &node{line: item.line, key: item.text, label: quoteName(item.text)}))
			}
		case item.kind == mapNode && len(item.children) == 1:
			steps = append(steps, r.step(item.children[0].key, item.children[0]))
		default:
			r.want(item, `one step, as in "- sliding: {keep: 20}" (indent a step's settings further than its name)`)
		}
	}
	return steps
}

func (r *reader) step(name string, settings *node) compaction.Step {
	if read, ok := builtinSteps[name]; ok {
		return read(r, settings)
	}
	compactor, ok := r.options.Compactors[name]
	if !ok {
		known := slices.AppendSeq(slices.Collect(maps.Keys(builtinSteps)), maps.Keys(r.options.Compactors))
		r.unknown(settings.line, "step", settings.key, known)
		return nil
	}
	if len(r.entries(settings)) > 0 {
		r.fail(settings.line, "%s takes no settings (set them in the Go program that provides it)", settings.label)
	}
	return compaction.Custom(name, "", compactor)
}

func (r *reader) summarize(n *node) compaction.Step {
	step := compaction.NewSummarize()
	known := r.tagged(step, 1)
	known["api_key"] = into(r, &step.APIKey, parseHeaderValue)
	known["upstream"] = into(r, &step.Upstream, func(s string) (string, error) {
		u, err := parseUpstream(s)
		if err != nil {
			return "", err
		}
		return u.String(), nil
	})
	r.mapping(n, known)
	return step
}

func (r *reader) webhook(n *node) compaction.Step {
	hook := callout.Webhook{Timeout: callout.DefaultTimeout}
	hook.Endpoint = r.endpoint(n, fields{"timeout": into(r, &hook.Timeout, parseDuration)})
	if hook.URL == nil {
		return nil
	}
	return compaction.Custom("webhook", hook.Identity(), hook)
}

// hooks gives each endpoint its own Hooks, so that one's failure skips no other.
func (r *reader) hooks(n *node) []compaction.Hooks {
	var hooks []compaction.Hooks
	r.mapping(n, fields{
		"pre_compact": func(n *node) {
			for _, item := range r.list(n) {
				hooks = append(hooks, compaction.Hooks{PreCompact: r.endpoint(item, fields{}).PreCompact})
			}
		},
		"post_compact": func(n *node) {
			for _, item := range r.list(n) {
				hooks = append(hooks, compaction.Hooks{PostCompact: r.endpoint(item, fields{}).PostCompact})
			}
		},
	})
	return hooks
}

// endpoint reads a mapping of a URL, headers and the other keys given.
func (r *reader) endpoint(n *node, other fields) (e callout.Endpoint) {
	other["url"] = into(r, &e.URL, parseURL)
	other["headers"] = func(n *node) { e.Header = r.headers(n) }
	r.mapping(n, other)
	r.require(n, "url", `"http://127.0.0.1:9100/pleat"`)
	return e
}
