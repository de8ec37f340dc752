package admin

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
)

// A browser is a tab of headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	t.Helper()
	path, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	options := []chromedp.ExecAllocatorOption{chromedp.ExecPath(path), chromedp.WindowSize(1200, 900), chromedp.WSURLReadTimeout(time.Minute)}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking", "disable-component-update", "disable-sync", "hide-scrollbars",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox) // Chromium will not start as root otherwise.
	}
	ctx, stopTimer := context.WithTimeout(context.Background(), 2*time.Minute)
	t.Cleanup(stopTimer)
	ctx, stopProcess := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(stopProcess)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// until waits for a JavaScript condition to hold. It outlasts a navigation.
func (b browser) until(condition string) {
	b.t.Helper()
	for {
		ok, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
		if ok {
			return
		}
		if b.ctx.Err() != nil {
			b.t.Fatalf("never true: %s (%v)", condition, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (b browser) untilText(text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("document.body.innerText.includes(%q)", text))
}

// check fails at once unless a JavaScript condition holds.
func (b browser) check(condition string) {
	b.t.Helper()
	if ok, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")")); !ok {
		b.t.Fatalf("false: %s (%v)", condition, err)
	}
}

// tabTo presses Tab until an element that matches selector has the focus.
func (b browser) tabTo(selector string) {
	b.t.Helper()
	for range 20 {
		b.do(chromedp.KeyEvent(kb.Tab))
		if ok, _ := chromedp.Run(b.ctx, chromedp.Evaluate[bool](fmt.Sprintf("document.activeElement.matches(%q)", selector))); ok {
			return
		}
	}
	b.t.Fatalf("Tab does not reach %s", selector)
}

func (b browser) setColorScheme(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

func TestDashboardInABrowser(t *testing.T) {
	b := newBrowser(t)
	a := newAdmin(t, Options{ShowContent: true, Token: "secret"})
	server := httptest.NewServer(a)
	defer server.Close()
	const listed = `[...document.querySelectorAll("#conversations a.id")].map(a => a.textContent).join()`

	t.Log("The token works as a password, and the empty state gives way to traffic.")
	b.do(chromedp.Navigate(strings.Replace(server.URL, "://", "://me:secret@", 1)))
	b.untilText("Waiting for the first request")
	odd := request("c1", 5000, 5000, "")
	odd.Model = markup
	a.Request(odd)
	a.Request(request("c2", 100, 100, ""))
	a.Request(request("c3", 100, 100, ""))
	b.until(listed + ` === "c3,c2,c1"`)
	b.check(`!document.querySelector("#injected, #empty") && document.body.innerText.includes("<img id=")`)

	t.Log("Rows change places around the one that has the focus.")
	b.tabTo("#conversation-c1 a")
	a.Fold(foldOf("c1", "b1", markup))
	a.Request(request("c1", 7000, 3000, "b1"))
	a.Request(request("c4", 100, 100, ""))
	b.until(listed + ` === "c4,c1,c3,c2"`)
	b.check(`document.activeElement.textContent === "c1"`)

	t.Log("The keyboard leads from the list to the chart, and on to a fold's content, which stays text.")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.until(`document.readyState === "complete" && document.querySelector(".plot .sent").getBoundingClientRect().width > 500`)
	b.tabTo(".mark a")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.until(`document.activeElement.id === "fold-1"`)
	b.tabTo("#fold-1 summary")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.untilText(markup)

	t.Log("An update leaves an open section open and focused.")
	a.Fold(foldOf("c1", "b2", markup))
	a.Request(request("c1", 9000, 3000, "b2"))
	b.until(`document.querySelectorAll(".mark circle").length === 2`)
	b.check(`document.activeElement.matches("#fold-1 details[open] > summary")`)
	b.check(`!document.querySelector("#injected") && document.title === "c1 · Pleat"`)

	t.Log("Colours follow the system, and a phone needs no sideways scrolling.")
	const brightness = `Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0])`
	b.setColorScheme("dark")
	b.check(brightness + " < 50")
	b.setColorScheme("light")
	b.check(brightness + " > 200")
	b.do(chromedp.EmulateViewport(375, 700))
	b.check(`document.documentElement.scrollWidth <= 375`)

	t.Log("The page can be paused, and says when Pleat is gone.")
	b.do(chromedp.Click("#pause"))
	b.untilText("Paused")
	server.Close()
	b.do(chromedp.Click("#pause"))
	b.untilText("Disconnected")
	b.check(`document.querySelector("#fold-2")`)
}
