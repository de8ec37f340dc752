package reply

import (
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is the most that RFC 9659 lets an HTTP sender ask for.
const maxZstdWindow = 8 << 20

var gzipReaders = sync.Pool{New: func() any { return new(gzip.Reader) }}

func isIdentity(encoding string) bool {
	return encoding == "" || strings.EqualFold(encoding, "identity")
}

// decode undoes a Content-Encoding. Unless it fails, free must be called after the last read.
func decode(encoding string, r io.Reader) (plain io.Reader, free func(), err error) {
	if isIdentity(encoding) {
		return r, func() {}, nil
	}
	switch strings.ToLower(encoding) {
	case "gzip", "x-gzip":
		z := gzipReaders.Get().(*gzip.Reader)
		return z, func() { gzipReaders.Put(z) }, z.Reset(r)
	case "deflate":
		z, err := zlib.NewReader(r)
		return z, func() {}, err
	case "br":
		return brotli.NewReader(r), func() {}, nil
	case "zstd":
		z, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxZstdWindow))
		return z, z.Close, err
	default:
		return nil, nil, fmt.Errorf("unknown content encoding %q", encoding)
	}
}
