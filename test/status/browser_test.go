package status_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"evenkeel.dev/evenkeel/test/harness"
)

var inABrowser = []struct {
	name string
	run  func(*testing.T, chromium)
}{
	{"a live burst is followed", followALiveBurst}, // the only one that uses the control plane
	{"a stock-out is one story among pages of decisions", tellAStockOut},
	{"what the reader did is kept", keepWhatTheReaderDid},
	{"a silent actuator or watcher is named", nameSilentServices},
	{"the figures count only what ran", countOnlyWhatRan},
	{"savings, disruptions, buffers and requests are shown", showSavingsDisruptionsAndRoom},
	{"every link leads somewhere", followEveryLink},
	{"search needs no kind", searchWithoutAKind},
}

func TestInABrowser(t *testing.T) {
	browser := startBrowser(t)
	// Only time shows that a planner is silent, so that page is open while the others are tested.
	withoutPlanner := openWithoutPlanner(t, browser)
	t.Run("windows", func(t *testing.T) {
		for _, test := range inABrowser {
			t.Run(test.name, func(t *testing.T) {
				t.Parallel()
				test.run(t, browser)
			})
		}
	})
	withoutPlanner.shows("#notices", "The planner has gone silent")
	withoutPlanner.shows("#pending", "waits for the planner")
}

func findChromium(t *testing.T) string {
	if testing.Short() {
		t.Skip("needs a browser")
	}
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

// chromium is the one browser that the tests share.
type chromium struct{ ctx context.Context }

func startBrowser(t *testing.T) chromium {
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(findChromium(t)), chromedp.DisableGPU,
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true), chromedp.WSURLReadTimeout(harness.Patience))
	if os.Geteuid() == 0 { // Chromium's sandbox refuses root.
		options = append(options, chromedp.NoSandbox)
	}
	ctx, giveUp := context.WithTimeout(context.WithoutCancel(t.Context()), 10*time.Minute)
	ctx, stop := chromedp.NewExecAllocator(ctx, options...)
	browser, closeFirstTab := chromedp.NewContext(ctx)
	t.Cleanup(func() { closeFirstTab(); stop(); giveUp() })
	if err := chromedp.Do(browser); err != nil {
		t.Fatal(err)
	}
	return chromium{browser}
}

// tab is one test's window of the shared browser.
type tab struct {
	c   *harness.Cluster
	ctx context.Context
}

func openTab(c *harness.Cluster, browser chromium, address string) tab {
	ctx, closeTab := chromedp.NewContext(browser.ctx, chromedp.WithNewWindow(true))
	c.T.Cleanup(closeTab)
	b := tab{c, ctx}
	b.do(chromedp.Navigate("http://" + address))
	return b
}

func (b tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.c.T.Helper()
	b.c.Must(chromedp.Do(b.ctx, steps...))
}

// holds waits until a JavaScript expression is true.
func (b tab) holds(what, expression string) {
	b.c.T.Helper()
	b.c.Eventually(what, func() error {
		got, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+expression+")"))
		if err != nil {
			return err
		}
		return harness.Equal(got, true)
	})
}

// run waits until JavaScript statements run without an exception.
func (b tab) run(format string, args ...any) {
	b.c.T.Helper()
	script := fmt.Sprintf(format, args...)
	b.holds(script, "(() => {"+script+"; return true})()")
}

// text returns an element's visible text, on one line.
func (b tab) text(selector string) (string, error) {
	got, err := chromedp.Run(b.ctx, chromedp.Evaluate[string](fmt.Sprintf("document.querySelector(%q).innerText", selector)))
	return strings.Join(strings.Fields(got), " "), err
}

// shows waits until an element's visible text holds others.
func (b tab) shows(selector string, texts ...string) {
	b.c.T.Helper()
	for _, text := range texts {
		b.c.Eventually(selector+" shows "+text, func() error {
			got, err := b.text(selector)
			if err != nil || strings.Contains(got, text) {
				return err
			}
			return harness.Equal(got, text)
		})
	}
}

// lacks fails if an element shows a text now.
func (b tab) lacks(selector, text string) {
	b.c.T.Helper()
	if got, err := b.text(selector); err != nil || strings.Contains(got, text) {
		b.c.T.Fatalf("%s should lack %q: %v: %s", selector, text, err, got)
	}
}

// click waits for an element, and clicks it.
func (b tab) click(selector string) {
	b.c.T.Helper()
	b.run("document.querySelector(%q).click()", selector)
}

// follow clicks a link or a form's button, and waits for the next page.
func (b tab) follow(selector string) {
	b.c.T.Helper()
	b.run("window.left = true; document.querySelector(%q).click()", selector)
	b.holds("the next page has loaded", `!window.left && document.readyState === "complete"`)
}

// submit fills in a field, and sends its form.
func (b tab) submit(field, text string) {
	b.c.T.Helper()
	input := fmt.Sprintf("input[name=%s]", field)
	b.run("document.querySelector(%q).value = %q", input, text)
	b.follow(input + " + button")
}
