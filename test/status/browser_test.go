package status_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"evenkeel.dev/evenkeel/test/harness"
)

type browser struct {
	c   *harness.Cluster
	tab context.Context
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	const hint = "needs chromium on PATH; on Debian: apt-get install chromium"
	if os.Getenv("CI") == "true" {
		t.Fatal(hint)
	}
	t.Skip(hint)
	return ""
}

func openBrowser(c *harness.Cluster, path string) browser {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.WSURLReadTimeout(harness.Patience))
	if os.Geteuid() == 0 { // Chromium's sandbox refuses root.
		options = append(options, chromedp.NoSandbox)
	}
	ctx, giveUp := context.WithTimeout(context.WithoutCancel(c.T.Context()), 5*time.Minute)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	tab, closeTab := chromedp.NewContext(ctx)
	c.T.Cleanup(func() { closeTab(); closeBrowser(); giveUp() })
	return browser{c, tab}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.c.T.Helper()
	b.c.Must(chromedp.Do(b.tab, steps...))
}

// holds waits until a JavaScript expression is true.
func (b browser) holds(what, expression string) {
	b.c.T.Helper()
	b.c.Eventually(what, func() error {
		got, err := chromedp.Run(b.tab, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if err != nil {
			return err
		}
		return harness.Equal(got, true)
	})
}

// shows waits until an element's visible text holds another.
func (b browser) shows(selector, text string) {
	b.c.T.Helper()
	b.c.Eventually(selector+" shows "+text, func() error {
		got, err := chromedp.Run(b.tab, chromedp.Evaluate[string](`document.querySelector("`+selector+`")?.innerText ?? ""`))
		if err != nil || strings.Contains(got, text) {
			return err
		}
		return harness.Equal(got, text)
	})
}

// click waits for an element, and clicks it.
func (b browser) click(selector string) {
	b.c.T.Helper()
	b.holds(selector+" is clicked", "(document.querySelector('"+selector+"').click(), true)")
}
