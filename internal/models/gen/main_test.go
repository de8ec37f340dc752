package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTableTrustsTheMakerAndThenTheMedian(t *testing.T) {
	out := filepath.Join(t.TempDir(), "table.csv")
	if err := run(out, "testdata/catalogue.json", "testdata/pi"); err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(filepath.Clean(out))
	if err != nil {
		t.Fatal(err)
	}
	want := header + `acme-7b,8000,0,100,2,4,2,2
claude-test-4,200,0,50,3,15,0.3,3.75
claude-test-4-20250101,200,0,50,3,15,0.3,3.75
gpt-9,400000,300000,100000,1,8,0.1,1
`
	if string(got) != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	for _, c := range []struct{ catalogue, pi, want string }{
		{"", "", "MODELS_DEV"},
		{"main.go", "", "main.go: invalid character"},
		{"testdata/pi/openai.json", "", "lists no chat models"},
		{"testdata/catalogue.json", "testdata/missing", "holds no provider files"},
	} {
		err := run(filepath.Join(t.TempDir(), "table.csv"), c.catalogue, c.pi)
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("run(%q, %q) = %v, want %q", c.catalogue, c.pi, err, c.want)
		}
	}
}
