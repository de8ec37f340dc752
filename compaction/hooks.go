package compaction

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

func (t *Turn) allHooks() []Hooks {
	if t.Policy.Shadow {
		return nil
	}
	return append(slices.Clip(t.Policy.Hooks), t.engine.hooks)
}

// advise asks the pre_compact hooks, once for a fold. affected is called only if
// there is a hook, and tells which messages are about to be folded or shortened.
func (f *fold) advise(ctx context.Context, affected func() func(i int) bool) Advice {
	if f.advice != nil {
		return *f.advice
	}
	f.advice = new(Advice)
	var proposal *Proposal
	for _, hooks := range f.allHooks() {
		if hooks.PreCompact == nil {
			continue
		}
		if proposal == nil {
			proposal = f.propose(affected())
		}
		advice, err := callHook(ctx, func(ctx context.Context) (Advice, error) { return hooks.PreCompact(ctx, *proposal) })
		if err != nil {
			f.hookFailed("pre_compact", err)
			continue
		}
		f.advice.Instructions = joinInstructions(f.advice.Instructions, advice.Instructions)
		if advice.Checkpoint != "" {
			f.advice.Checkpoint = advice.Checkpoint
		}
	}
	return *f.advice
}

func (f *fold) propose(affected func(i int) bool) *Proposal {
	p := &Proposal{Trigger: f.trigger(), Route: f.Route, Model: f.Request.Model, Tokens: f.trail.gauge.tokens(f.view.total), Messages: []json.RawMessage{}}
	for i := range f.items {
		if affected(i) {
			p.Messages = append(p.Messages, bytes.Clone(f.Request.Raw(i))) // a hook may keep them
		}
	}
	return p
}

// losing tells the messages of which the fold's plan shows less than the one in force.
func (f *fold) losing() func(i int) bool {
	was, now := f.fates(f.plan(), f.view), f.fates(&f.next, f.after)
	return func(i int) bool { return now(i).Fate != Kept && now(i).Fate != was(i).Fate }
}

// announce reports a fold. A manual fold's caller waits for the hooks; no other request does.
func (t *Turn) announce(ctx context.Context, event Event) {
	t.engine.onFold(event, t.Request)
	hooks := slices.DeleteFunc(slices.Clone(t.allHooks()), func(h Hooks) bool { return h.PostCompact == nil })
	if len(hooks) == 0 {
		return
	}
	done := make(chan struct{})
	t.engine.spawn(ctx, func(ctx context.Context) {
		defer close(done)
		for _, h := range hooks {
			if _, err := callHook(ctx, func(ctx context.Context) (Advice, error) { return Advice{}, h.PostCompact(ctx, event) }); err != nil {
				t.hookFailed("post_compact", err)
			}
		}
	})
	if event.Trigger == "manual" {
		<-done
	}
}

func (t *Turn) hookFailed(name string, err error) {
	t.engine.log.Warn().Err(err).Str("hook", name).Str("route", t.Route).Msg("hook skipped")
}

func callHook(ctx context.Context, hook func(context.Context) (Advice, error)) (Advice, error) {
	ctx, cancel := context.WithTimeout(ctx, HookTimeout)
	defer cancel()
	return callForeign(ctx, hook)
}

// callForeign calls code that is not Pleat's, and survives if it panics or ignores ctx.
func callForeign[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	type result struct {
		value T
		err   error
	}
	done := make(chan result, 1)
	go func() {
		var r result
		defer func() {
			if fault := recover(); fault != nil {
				r.err = fmt.Errorf("panic of type %T", fault)
			}
			done <- r
		}()
		r.value, r.err = call(ctx)
	}()
	select {
	case r := <-done:
		return r.value, r.err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}

func joinInstructions(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return strings.TrimSpace(s) == "" }), "\n")
}
