package proxy_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/pleat/pleat/internal/fake"
)

func headerOf(pairs []string) http.Header {
	h := http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		h.Add(pairs[i], pairs[i+1])
	}
	return h
}

// A wireReply is a reply as it came, read to its end.
type wireReply struct {
	status int
	header http.Header
	body   string
	err    error // of reading the body
}

// A wire is a client connection that adds, cleans, decodes and follows nothing.
type wire struct {
	net.Conn
	t       testing.TB
	replies *bufio.Reader
}

func (r *rig) dial() wire {
	r.t.Helper()
	conn, err := net.Dial("tcp", r.server.Listener.Addr().String())
	if err != nil {
		r.t.Fatal(err)
	}
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // so that a hang fails the test
	r.t.Cleanup(func() { _ = conn.Close() })
	return wire{conn, r.t, bufio.NewReader(conn)}
}

// request writes a request line such as "GET /", its headers and its body.
func (w wire) request(line, body string, headers ...string) wire {
	w.t.Helper()
	h := headerOf(headers)
	if h.Get("Host") == "" {
		h.Set("Host", "localhost")
	}
	if body != "" && h.Get("Content-Length")+h.Get("Transfer-Encoding") == "" {
		h.Set("Content-Length", fmt.Sprint(len(body)))
	}
	var head strings.Builder
	_ = h.Write(&head)
	w.write(line + " HTTP/1.1\r\n" + head.String() + "\r\n" + body)
	return w
}

func (w wire) write(text string) {
	w.t.Helper()
	if _, err := io.WriteString(w, text); err != nil {
		w.t.Fatal(err)
	}
}

// reply reads a reply, and gives its body to during first, if that is not nil.
func (w wire) reply(during func(body io.Reader)) wireReply {
	w.t.Helper()
	resp, err := http.ReadResponse(w.replies, nil)
	if err != nil {
		w.t.Fatal(err)
	}
	defer func() { _ = resp.Body.Close() }()
	if during != nil {
		during(resp.Body)
	}
	body, err := io.ReadAll(resp.Body)
	return wireReply{resp.StatusCode, resp.Header, string(body), err}
}

func (r *rig) raw(line, body string, headers ...string) wireReply {
	r.t.Helper()
	return r.dial().request(line, body, headers...).reply(nil)
}

func wantNext(t testing.TB, r io.Reader, text string) {
	t.Helper()
	got := make([]byte, len(text))
	if _, err := io.ReadFull(r, got); err != nil || string(got) != text {
		t.Fatalf("read %q, %v; want %q", got, err, text)
	}
}

// wantFailure checks that a reply is Pleat's own error, in the dialect's shape.
func wantFailure(t testing.TB, d fake.Dialect, got wireReply, status int, code string) {
	t.Helper()
	var body struct {
		Type  string
		Error struct{ Type, Code, Message string }
	}
	err := json.Unmarshal([]byte(got.body), &body)
	if err != nil || got.status != status || body.Error.Code != code || body.Error.Type == "" || body.Error.Message == "" ||
		(body.Type == "error") != (d == fake.Messages) || got.header.Get("Content-Type") != "application/json" {
		t.Errorf("got %d %.300s; want %d %s in the shape of %s", got.status, got.body, status, code, d)
	}
}

func compressed(encoding, text string) string {
	var out bytes.Buffer
	var w io.WriteCloser
	if encoding == "zstd" {
		w, _ = zstd.NewWriter(&out, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<16))
	} else {
		w, _ = gzip.NewWriterLevel(&out, gzip.BestSpeed)
	}
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return out.String()
}
