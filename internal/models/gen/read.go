package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pleat/pleat/internal/models"
)

// A listing is what one provider says of one model.
type listing struct {
	models.Model
	provider string
	source   source
}

// A source ranks listings, from the most trusted.
type source int

const (
	maker         source = iota
	makerSnapshot        // the maker's entry for a dated name, standing in for the plain one
	reseller
	// pi lists some windows as the size at which the price rises, so even a
	// maker's entry there is only one vote.
	pi
)

func readModelsDev(path string) ([]listing, error) {
	var catalogue map[string]struct {
		Models map[string]struct {
			Limit      struct{ Context, Input, Output int }
			Modalities struct{ Output []string }
			Cost       struct {
				Input, Output float64
				CacheRead     float64 `json:"cache_read"`
				CacheWrite    float64 `json:"cache_write"`
			}
		}
	}
	if err := readJSON(path, &catalogue); err != nil {
		return nil, err
	}
	var listings []listing
	for provider, p := range catalogue {
		for id, m := range p.Models {
			if !slices.Contains(m.Modalities.Output, "text") || strings.Contains(id, "embed") {
				continue
			}
			l := listing{provider: provider, source: reseller, Model: models.Model{
				Name: models.Canonical(id), Price: models.Price(m.Cost),
				Window: m.Limit.Context, MaxInput: m.Limit.Input, MaxOutput: m.Limit.Output,
			}}
			if provider == models.Maker(id) {
				plain := l
				plain.Name, plain.source = models.Base(l.Name), makerSnapshot
				l.source = maker
				listings = append(listings, plain)
			}
			listings = append(listings, l)
		}
	}
	return listings, nil
}

func readPi(dir string) ([]listing, error) {
	paths, _ := filepath.Glob(filepath.Join(dir, "[a-z]*.json"))
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s holds no provider files", dir)
	}
	var listings []listing
	for _, path := range paths {
		var apis map[string]map[string]struct {
			ID, Provider, Type       string
			ContextWindow, MaxTokens int
			Cost                     models.Price
		}
		if err := readJSON(path, &apis); err != nil {
			return nil, err
		}
		for _, api := range apis {
			for _, m := range api {
				if m.Type == "chat" {
					listings = append(listings, listing{provider: m.Provider, source: pi, Model: models.Model{
						Name: models.Canonical(m.ID), Window: m.ContextWindow, MaxOutput: m.MaxTokens, Price: m.Cost,
					}})
				}
			}
		}
	}
	return listings, nil
}

func readJSON(path string, v any) error {
	data, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, v); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
