package status_test

import (
	"fmt"
	"testing"
)

func keepWhatTheReaderDid(t *testing.T, browser chromium) {
	const rowIsOpen = `document.getElementById("order:lost")?.open`
	s := newSite(t)
	s.addNodes("n1")
	s.snapshot()
	s.stockOut()
	b := s.open(browser)

	b.run(`getSelection().selectAllChildren(document.querySelector("#nodes strong"))`)
	s.addNodes("n2")
	s.snapshot()
	b.shows("#nodes strong", "2")

	b.click("[id='order:lost'] summary")
	b.holds("the row is remembered", `Object.values(sessionStorage).some((ids) => ids.includes("order:lost"))`)
	b.follow("[id='order:lost'] > p a")
	b.shows("#answer", "Group "+spot)
	b.run("history.back()")
	b.holds("Back keeps the row open", `location.pathname === "/" && `+rowIsOpen)

	// A hidden tab's log is dropped after a while, so its return finds a server that knows as little as a restarted one.
	b.run(`new MutationObserver(() => { window.lied ||= document.body.innerText.includes("None in the last") })
		.observe(document.body, { subtree: true, childList: true, characterData: true })`)
	s.server.Kill()
	b.holds("the page says that it is cut off", `!document.getElementById("lost").hidden`)
	b.run(`Object.defineProperty(document, "hidden", { value: true, configurable: true })`)
	s.server.Restart()
	s.server.WaitFor("serving the status page")
	b.run("delete document.hidden")
	b.holds("the row is open again", `document.getElementById("lost").hidden && `+rowIsOpen)
	b.holds("the decisions were never said to be none", "!window.lied")
}

// crawl loads every page that links lead to, and notes each that is missing or leads nowhere.
const crawl = `(async () => {
	const urls = new Set([location.href]), faults = [];
	const visit = async (url) => {
		const response = await fetch(url);
		const page = new DOMParser().parseFromString(await response.text(), "text/html");
		if (!response.ok || !page.querySelector("main a")) faults.push(url);
		const next = [...page.querySelectorAll("a")].map((a) => new URL(a.getAttribute("href"), url).href);
		await Promise.all(next.filter((link) => !urls.has(link) && urls.add(link)).map(visit));
	};
	await visit(location.href);
	const kinds = new Set([...urls].map((url) => new URL(url).searchParams.get("kind")).filter(Boolean));
	document.querySelector("h1").append(" reached " + [...kinds].sort() + "; faults: [" + faults + "]");
})()`

func followEveryLink(t *testing.T, browser chromium) {
	s := newSite(t)
	for i := range 51 {
		s.addPod(fmt.Sprintf("shop/job%02d-a", i), fmt.Sprintf("Job/shop/job%02d", i), "")
	}
	s.busyDay()
	b := s.open(browser)
	b.run("%s", crawl)
	b.shows("h1", "reached")
	b.shows("h1", "buffer,group,node,pod,quota,request; faults: []")

	b.lacks("#pending", "job50")
	b.click("#more-workloads summary")
	b.shows("#pending", "2 more workloads Job/shop/job50 shop/lone")

	b.follow("[id='group:" + onDemand + "']")
	b.shows("[id='related:Its nodes']", "busy, held, idle-1 and 6 more")
	b.lacks("[id='related:Its nodes']", "noticed")
	b.click("[id='related:Its nodes'] summary")
	b.shows("[id='related:Its nodes']", "noticed")

	for _, astray := range []string{"?cluster=other", "typo"} {
		b.run(`document.querySelector("h1 a").href = %q`, "./"+astray)
		b.follow("h1 a")
		b.shows("#notices", "There is no")
		b.follow("#back")
		b.shows("#nodes strong", "9")
	}
}

func searchWithoutAKind(t *testing.T, browser chromium) {
	s := newSite(t)
	s.busyDay()
	b := s.open(browser)
	for text, want := range map[string]string{
		"held":                 "Node held ",
		"spot":                 "Group " + spot,
		"shop/web":             "Workload Deployment/shop/web has 1 pod",
		"headroom":             "Buffer shop/headroom",
		"wev-6d9f7-x2k4p":      "These come closest. ← Overview shop/web-6d9f7-x2k4p",
		"shop/web-6d9f7-99zzq": "it has probably gone",
		"payments":             "Nothing is called",
	} {
		b.submit("name", text)
		b.shows("main", want)
	}
}
