package display

import "testing"

func TestCountGroupsThousandsAndAgreesWithItsNoun(t *testing.T) {
	for n, want := range map[int]string{0: "0 folds", 1: "1 fold", 1200: "1,200 folds"} {
		if got := Count(n, "fold"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestPrintableReplacesOnlyWhatCouldSteerATerminal(t *testing.T) {
	if got, want := Printable("é 字\x1b[2J\r\n\u009b\u202e.", '?'), "é 字?[2J????."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
