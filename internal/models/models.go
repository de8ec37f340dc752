// Package models knows the windows and prices of well-known models, and what a
// model's name says about it.
package models

import (
	_ "embed"
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
	"sync"
)

//go:generate go run ./gen -o table.csv -pi=$PI_AI_DATA $MODELS_DEV

// A Model is what the built-in table says of one model. Sizes are in tokens.
type Model struct {
	// Name is the [Canonical] name of the table's entry.
	Name string
	// Window holds the input and the output together.
	Window int
	// MaxInput is a separate cap on the input, or zero if there is none.
	MaxInput int
	// MaxOutput is the most that a request may ask for, or zero if unknown.
	MaxOutput int
	// CountsOutput reports whether the provider refuses a request whose input
	// and requested output together exceed Window.
	CountsOutput bool
	Price        Price
}

// A Price is in dollars per million tokens, and zero if unknown. Where a
// provider names no cache price, that field equals Input.
type Price struct {
	Input, Output, CacheRead, CacheWrite float64
}

// Lookup finds a model by any of the spellings that [Canonical] accepts. A
// snapshot that the table lacks, such as a new date, resolves to its base model.
func Lookup(name string) (Model, bool) {
	for name = Canonical(name); name != ""; name = Base(name) {
		if m, ok := table()[name]; ok {
			return m, true
		}
	}
	return Model{}, false
}

//go:embed table.csv
var tableCSV string

var table = sync.OnceValue(func() map[string]Model {
	models, err := parseTable(tableCSV)
	if err != nil {
		panic(err) // The table is compiled in, so no input leads here.
	}
	return models
})

func parseTable(text string) (map[string]Model, error) {
	var numbers [7]float64
	r := csv.NewReader(strings.NewReader(text))
	r.Comment, r.FieldsPerRecord = '#', 1+len(numbers)
	rows, err := r.ReadAll()
	if err != nil {
		return nil, fmt.Errorf("model table: %w", err)
	}
	models := make(map[string]Model, len(rows))
	for _, row := range rows {
		for i := range numbers {
			if numbers[i], err = strconv.ParseFloat(row[1+i], 64); err != nil {
				return nil, fmt.Errorf("model table: %s: %w", row[0], err)
			}
		}
		m := Model{
			Name: row[0], Window: int(numbers[0]), MaxInput: int(numbers[1]), MaxOutput: int(numbers[2]),
			Price: Price{Input: numbers[3], Output: numbers[4], CacheRead: numbers[5], CacheWrite: numbers[6]},
		}
		m.CountsOutput = m.MaxInput == 0 && !cutsOutputShort(m.Name)
		models[m.Name] = m
	}
	return models, nil
}

// cutsOutputShort reports whether the model's maker checks only the input
// against the window, and ends the reply when that is full.
func cutsOutputShort(name string) bool {
	return ClaudeVersion(name) >= 4.5 || strings.HasPrefix(name, "gemini") || Maker(name) == Mistral
}
