package models

import (
	"strings"
	"testing"
)

func TestLookupResolvesHostsSpellings(t *testing.T) {
	for name, want := range map[string]string{
		"gpt-4o":                            "gpt-4o",
		"GPT-4.1":                           "gpt-4-1",
		"openai/gpt-4.1:online":             "gpt-4-1",
		"gpt-4o-2024-05-13":                 "gpt-4o-2024-05-13",
		"gpt-5-2031-01-31":                  "gpt-5",
		"ft:gpt-4o-mini:acme::9a8b":         "gpt-4o-mini",
		"anthropic/claude-sonnet-4.5":       "claude-sonnet-4-5",
		"claude-sonnet-4-6-20310131":        "claude-sonnet-4-6",
		"claude-sonnet-4@20250514":          "claude-sonnet-4",
		"us.anthropic.claude-opus-4-7-v1:0": "claude-opus-4-7",
		"models/gemini-2.5-pro":             "gemini-2-5-pro",
		"gpt-oss:20b":                       "gpt-oss-20b",
		"Qwen/Qwen3-32B-AWQ":                "qwen3-32b",
		"deepseek.v3.2":                     "deepseek-v3-2",

		"arn:aws:bedrock:us-east-1:1:inference-profile/us-gov.anthropic.claude-opus-4-7": "claude-opus-4-7",
	} {
		if got, ok := Lookup(name); !ok || got.Name != want {
			t.Errorf("Lookup(%q) = %q, %v; want %q", name, got.Name, ok, want)
		}
	}
}

func TestLookupDoesNotGuess(t *testing.T) {
	for _, name := range []string{
		"", "-", ".", "ft:", "my-model", "acme-7", "auto", "small", "default", "latest",
		"gpt-4-9", "gpt-4-with-a-larger-window", "my-gpt-4o", "gpt-4o" + strings.Repeat("-latest", 100),
	} {
		if m, ok := Lookup(name); ok {
			t.Errorf("Lookup(%q) found %q", name, m.Name)
		}
	}
}

func TestOutputCountsOnlyWhereTheProviderChecksIt(t *testing.T) {
	for name, want := range map[string]bool{
		"gpt-4o": true, "claude-sonnet-4": true, "deepseek-chat": true, "qwen3-32b": true,
		"gpt-5": false, "claude-sonnet-4-5": false, "gemini-2.5-pro": false, "mistral-large-latest": false,
	} {
		if m, ok := Lookup(name); !ok || m.CountsOutput != want {
			t.Errorf("%s: found %v, CountsOutput %v; want %v", name, ok, m.CountsOutput, want)
		}
	}
}

func TestColumnsLandInTheirFields(t *testing.T) {
	got, err := parseTable("# comment\nm-1,100,70,30,1,2,0.5,1.5\n")
	want := Model{Name: "m-1", Window: 100, MaxInput: 70, MaxOutput: 30, Price: Price{Input: 1, Output: 2, CacheRead: 0.5, CacheWrite: 1.5}}
	if err != nil || got["m-1"] != want {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestEveryEntryIsReachableAndSound(t *testing.T) {
	for name, m := range table() {
		if got, _ := Lookup(name); got != m {
			t.Errorf("Lookup(%q) = %+v", name, got)
		}
		if m.Window <= m.MaxInput || m.MaxInput < 0 || m.Price.Input > 0 && (m.Price.CacheRead <= 0 || m.Price.CacheWrite <= 0) {
			t.Errorf("unsound entry %+v", m)
		}
	}
}

func TestBindsThinking(t *testing.T) {
	for name, want := range map[string]bool{
		"claude-fable-5-1": true, "anthropic/claude-mythos-5.2": true, "claude-opus-5-5-20260901": true,
		"us.anthropic.claude-haiku-5-5-v1:0": true, "claude-5.5-sonnet": true, "claude-sonnet-6": true,
		"claude-fable-5": false, "claude-opus-5": false, "claude-opus-5-20260801": false, "claude-opus-5-1": false,
		"claude-sonnet-4-5": false, "claude-3-5-haiku": false, "gpt-5.5": false, "": false,
	} {
		if got := BindsThinking(name); got != want {
			t.Errorf("BindsThinking(%q) = %v", name, got)
		}
	}
}

func TestIsOpenAI(t *testing.T) {
	for name, want := range map[string]bool{
		"gpt-4o": true, "openai/gpt-5.2": true, "o1": true, "o4-mini": true, "chatgpt-4o-latest": true,
		"codex-mini-latest": true, "ft:gpt-4o:acme::1": true,
		"gpt-oss:20b": false, "openai/gpt-oss-120b": false, "olmo-2": false, "o": false, "claude-opus-4": false, "": false,
	} {
		if got := IsOpenAI(name); got != want {
			t.Errorf("IsOpenAI(%q) = %v", name, got)
		}
	}
}

func TestGPTVersion(t *testing.T) {
	for name, want := range map[string]float64{
		"gpt-3.5-turbo": 3.5, "gpt-35-turbo": 3.5, "gpt-4": 4, "gpt-4-0613": 4, "gpt-4-32k": 4, "gpt-4o": 4,
		"gpt-4.1-mini": 4.1, "gpt-5-2025-08-07": 5, "gpt-oss-20b": 0, "o3": 0,
	} {
		if got := GPTVersion(name); got != want {
			t.Errorf("GPTVersion(%q) = %v, want %v", name, got, want)
		}
	}
}

func BenchmarkLookup(b *testing.B) {
	for b.Loop() {
		Lookup("anthropic/claude-sonnet-4.6-20310131")
	}
}

func BenchmarkParseTable(b *testing.B) {
	for b.Loop() {
		if _, err := parseTable(tableCSV); err != nil {
			b.Fatal(err)
		}
	}
}
