package digest

import (
	"regexp"
	"slices"
	"strings"

	"github.com/pleat/pleat/history"
)

var (
	pathArgument = regexp.MustCompile(`(?i)^(\w*path|\w*file|file_?name)s?$`)
	changingVerb = regexp.MustCompile(`(?i)write|edit|create|replace|insert|patch|append|delete|remove|move|rename|update`)
	patchedFile  = regexp.MustCompile(`\*\*\* (?:Add|Update|Delete) File: (.+)`)
)

// Files lists the files that tool calls read and changed, newest first, in at
// most budget tokens. It goes by the names of tools and of their arguments.
func Files(entries []Entry, budget int, count func(string) int) string {
	var changed, read []string
	for _, e := range slices.Backward(entries) {
		for call := range e.All(history.Call) {
			if paths, changes := filesOf(call); changes {
				changed = append(changed, paths...)
			} else {
				read = append(read, paths...)
			}
		}
	}
	var lines []string
	listed := map[string]bool{}
	list := func(label string, paths []string) {
		var fitting []string
		for _, path := range paths {
			if !listed[path] {
				if listed[path], budget = true, budget-count(path)-1; budget >= 0 {
					fitting = append(fitting, path)
				}
			}
		}
		if fitting != nil {
			lines = append(lines, label+strings.Join(fitting, ", "))
		}
	}
	list("Changed: ", changed)
	list("Read: ", read)
	return strings.Join(lines, "\n")
}

func filesOf(call *history.Part) (paths []string, changes bool) {
	verb := call.Name
	for name, argument := range arguments(call.Text) {
		switch {
		case pathArgument.MatchString(name):
			if argument != "" && len(argument) <= longestValue {
				paths = append(paths, oneLine(argument, longestValue))
			}
		case name == "command" && !strings.Contains(argument, " "): // an editor tool's subcommand
			verb = argument
		default:
			for _, match := range patchedFile.FindAllStringSubmatch(argument, -1) {
				paths, verb = append(paths, oneLine(match[1], longestValue)), "patch"
			}
		}
	}
	return paths, changingVerb.MatchString(verb)
}
