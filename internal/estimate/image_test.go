package estimate

import (
	"bytes"
	"encoding/base64"
	"errors"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"strings"
	"testing"

	"github.com/pleat/pleat/history"
)

// pngOf returns a blank image in base64.
func pngOf(t *testing.T, width, height int) string {
	t.Helper()
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, width, height))); err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(file.Bytes())
}

func TestSizeIsReadFromEachFormat(t *testing.T) {
	var jpegFile, gifFile bytes.Buffer
	blank := image.NewGray(image.Rect(0, 0, 30, 20))
	if err := errors.Join(jpeg.Encode(&jpegFile, blank, nil), gif.Encode(&gifFile, blank, nil)); err != nil {
		t.Fatal(err)
	}
	encode := base64.StdEncoding.EncodeToString
	escaped := strings.NewReplacer("/", `\/`, "+", `\u002B`).Replace("data:image/jpeg;base64," + encode(jpegFile.Bytes()))
	for name, source := range map[string]string{
		"png":              pngOf(t, 30, 20),
		"data URL":         "data:image/png;base64," + pngOf(t, 30, 20),
		"jpeg":             encode(jpegFile.Bytes()),
		"gif":              encode(gifFile.Bytes()),
		"webp":             encode([]byte("RIFF\x16\x00\x00\x00WEBPVP8X\x0a\x00\x00\x00\x00\x00\x00\x00\x1d\x00\x00\x13\x00\x00")),
		"escaped":          escaped,
		"cut in an escape": escaped + strings.Repeat("A", maxHeader-len(escaped)-3) + `\u002B`,
	} {
		if w, h := imageSize([]byte(source)); w != 30 || h != 20 {
			t.Errorf("%s: %d by %d", name, w, h)
		}
	}
}

func TestImagesCountByTheirSize(t *testing.T) {
	for _, c := range []struct {
		model, source, detail string
		want                  int
	}{
		{"gpt-4o", pngOf(t, 100, 100), "", 85 + 170},
		{"gpt-4o", pngOf(t, 1050, 2100), "high", 85 + 6*170},
		{"gpt-4o", pngOf(t, 9000, 1), "", 85 + 4*170},
		{"gpt-4o", pngOf(t, 600, 600), "low", 85},
		{"gpt-4o", "https://example.com/a.png", "", 85 + 4*170},
		{"gpt-4o", "data:image/png;base64,broken", "", 85 + 4*170},
		{"gpt-4.1-mini", pngOf(t, 320, 320), "", 162},
		{"claude-sonnet-4-6", pngOf(t, 280, 281), "", 4 + 110},
		{"claude-sonnet-4-6", pngOf(t, 1400, 1400), "", 4 + 1600},
		{"claude-opus-4-7", pngOf(t, 1400, 1400), "", 4 + 2500},
	} {
		part := history.Part{Kind: history.Image, Source: []byte(c.source), Detail: c.detail}
		if got := For(c.model, history.Chat).content(&part); got != c.want {
			t.Errorf("%s %.60s: %d tokens, want %d", c.model, c.source, got, c.want)
		}
	}
}
