package estimate

import (
	"bytes"
	"encoding/base64"
	"image"
	_ "image/gif" // These four are the formats that providers take.
	_ "image/jpeg"
	_ "image/png"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	_ "golang.org/x/image/webp"

	"github.com/pleat/pleat/internal/models"
)

const (
	// assumedSide is the width and height of an image whose size cannot be read,
	// such as one given by URL.
	assumedSide = 1024
	// maxHeader bounds the search for an image's size. A photograph's comes after
	// its metadata.
	maxHeader = 512 << 10
	tileSide  = 512
)

// An imageRule prices an image by the squares that it takes to cover it.
type imageRule struct {
	base    int // tokens for any image
	side    int // of a square, in pixels
	percent int // tokens for 100 squares
	most    int // squares; a larger image is scaled down
}

var (
	tiles      = imageRule{base: 85, side: tileSide, percent: 170_00, most: 8}
	gpt5Tiles  = imageRule{base: 70, side: tileSide, percent: 140_00, most: 8}
	miniTiles  = imageRule{base: 2833, side: tileSide, percent: 5667_00, most: 8}
	gptPatches = imageRule{side: 32, percent: 162, most: 1536}
	patches    = imageRule{base: 4, side: 28, percent: 100, most: 1600}
	// Claude from 4.7 takes larger images.
	morePatches = imageRule{base: 4, side: 28, percent: 100, most: 4784}
)

func imageRuleOf(name string, f *family) *imageRule {
	name = models.Canonical(name)
	small := strings.Contains(name, "-mini") || strings.Contains(name, "-nano")
	switch {
	case f == &claude47:
		return &morePatches
	case f == &claude, f == &claude45, f == &mistral, f == &qwen:
		return &patches
	case !models.IsOpenAI(name):
		return &tiles
	case strings.HasPrefix(name, "gpt-4o-mini"):
		return &miniTiles
	case small, models.GPTVersion(name) >= 5.2:
		return &gptPatches
	case f == &gpt5:
		return &gpt5Tiles
	}
	return &tiles
}

// count prices the image at source, a JSON-escaped URL, file id or base64 data.
func (r *imageRule) count(source []byte, lowDetail bool) int {
	if lowDetail && r.side == tileSide {
		return r.base
	}
	width, height := imageSize(source)
	if r.side == tileSide {
		// Tiles cover the image once it fits in 2048 by 768 pixels, either way up.
		scale := min(1, 2048/float64(max(width, height)), 768/float64(min(width, height)))
		width, height = max(1, int(float64(width)*scale)), max(1, int(float64(height)*scale))
	}
	squares := min(r.across(width)*r.across(height), r.most)
	return r.base + (squares*r.percent+50)/100
}

func (r *imageRule) across(pixels int) int {
	return min((pixels-1)/r.side+1, r.most)
}

// imageSize decodes only as much of source as it takes to find the size.
func imageSize(source []byte) (width, height int) {
	header := source[:min(len(source), maxHeader)]
	if bytes.HasPrefix(header, []byte("data:")) {
		_, header, _ = bytes.Cut(header, []byte(","))
	}
	if bytes.IndexByte(header, '\\') >= 0 {
		// Some clients escape '/' or '+'. If the cut split an escape, this keeps what is before it.
		header, _ = jsontext.AppendUnquote(nil, `"`+string(header)+`"`)
	}
	config, _, err := image.DecodeConfig(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(header)))
	if err != nil || config.Width <= 0 || config.Height <= 0 {
		return assumedSide, assumedSide
	}
	return config.Width, config.Height
}
