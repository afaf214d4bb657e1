package status_test

import (
	"testing"

	"github.com/chromedp/chromedp"

	"evenkeel.dev/evenkeel/test/harness"
)

func TestThePageNamesASilentServiceAndKeepsWhatTheReaderDid(t *testing.T) {
	chromium := findChromium(t)
	c := harness.New(t)
	c.AddGroups(harness.Group{Name: "pool", Max: 5})
	c.Service("watcher")
	c.Service("grouper")
	c.Service("planner")
	address := c.FreeAddress()
	page := c.Start("status", "--nats-url", c.NATSURL(), "--status-address", address)
	page.WaitFor("serving the status page")
	b := openBrowser(c, chromium)
	b.do(chromedp.Navigate("http://" + address))

	c.Create(harness.Deployment("web", 1, "3"))
	b.shows("#notices", "The actuator has gone silent")
	b.shows("#pending", "waits for the actuator")
	b.holds("the count of nodes is selected", `(getSelection().selectAllChildren(document.querySelector("#nodes strong")), true)`)
	c.Service("actuator")
	b.shows("#nodes strong", "1")
	b.shows("#timeline", "ready")
	b.holds("the notice has gone", `!document.querySelector("#notices").innerText.includes("silent")`)

	const rowIsOpen = `document.querySelector("#timeline details[open]") !== null`
	b.click("#timeline summary")
	b.holds("the row is remembered", `Object.values(sessionStorage).some((ids) => ids.includes("order:"))`)
	b.click("#timeline details[open] p a")
	b.shows("main", "Its nodes")
	b.shows("#timeline", "Grow pool from 0 to 1")
	b.holds("the reader goes back", `(history.back(), true)`)
	b.holds("Back keeps the row open", `location.pathname === "/" && `+rowIsOpen)

	page.Kill()
	b.holds("the page says that it is cut off", `!document.getElementById("lost").hidden`)
	page.Restart()
	b.holds("a restart keeps the row open", `document.getElementById("lost").hidden && `+rowIsOpen)
}
