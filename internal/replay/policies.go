package replay

import (
	"maps"
	"slices"

	"github.com/pleat/pleat/policy"
)

const (
	baselineName = "no compaction"
	defaultName  = "default"
)

// alternatives are compared with the default policy when there is no config file.
const alternatives = `
policies:
  early: {trigger: 0.5}
  late: {trigger: 0.9}
  no-summary: {steps: [prune_tool_results]}
`

// LoadConfig returns the config at path or, if path is empty, one with the
// default policy and a few alternatives.
func LoadConfig(path string, o policy.Options) (*policy.Config, error) {
	if path == "" {
		return policy.Parse("built-in policies", []byte(alternatives), o)
	}
	return policy.Load(path, o)
}

// inOrder returns the default policy, then the others by name.
func inOrder(config *policy.Config) []*policy.Policy {
	policies := []*policy.Policy{config.Policies[defaultName]}
	for _, name := range slices.Sorted(maps.Keys(config.Policies)) {
		if name != defaultName {
			policies = append(policies, config.Policies[name])
		}
	}
	return policies
}
