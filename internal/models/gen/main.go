// Gen writes the table of package models.
//
// Usage:
//
//	gen -o table.csv [-pi DIR] api.json
//
// api.json is the catalogue of models.dev. DIR is dist/providers/data in the
// npm package @earendil-works/pi-ai, and adds the models that api.json lacks.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
)

func main() {
	out := flag.String("o", "table.csv", "file to write")
	piDir := flag.String("pi", "", "folder of pi-ai's provider data (optional)")
	flag.Parse()
	if err := run(*out, flag.Arg(0), *piDir); err != nil {
		fmt.Fprintln(os.Stderr, "gen:", err)
		os.Exit(1)
	}
}

func run(out, modelsDev, piDir string) error {
	if modelsDev == "" {
		return errors.New("no catalogue: set MODELS_DEV to a copy of https://models.dev/api.json")
	}
	listings, err := readModelsDev(modelsDev)
	if err != nil {
		return err
	}
	if piDir != "" {
		more, err := readPi(piDir)
		if err != nil {
			return err
		}
		listings = append(listings, more...)
	}
	rows := choose(listings)
	if len(rows) == 0 {
		return fmt.Errorf("%s lists no chat models", modelsDev)
	}
	return os.WriteFile(out, format(rows), 0o600)
}
