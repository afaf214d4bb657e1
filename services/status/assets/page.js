// The server renders everything. This fetches the page again, and swaps the parts that have changed.
const period = 1000;
const focusable = "a, summary, select, button";

// sources holds each part as the server sent it, before times were rewritten or details opened.
const sources = new Map();
const parts = (root) => [...root.querySelectorAll("[data-part]")];
const remember = (root) => parts(root).forEach((part) => sources.set(part.id, part.innerHTML));

function showTimes() {
  for (const time of document.querySelectorAll("time")) {
    const seconds = Math.round((Date.now() - Date.parse(time.dateTime)) / 1000);
    const [size, unit] = [[86400, "d"], [3600, "h"], [60, "m"]].find(([size]) => Math.abs(seconds) >= 2 * size) ?? [1, "s"];
    const span = Math.round(Math.abs(seconds) / size) + unit;
    const text = seconds < 0 ? `in ${span}` : `${span} ago`;
    if (time.textContent !== text) {
      time.textContent = text;
      time.title = new Date(time.dateTime).toLocaleString();
    }
  }
}

// swap keeps what the reader has opened and focused, and waits while they have text selected.
function swap(part, next) {
  const selection = getSelection();
  if (sources.get(part.id) === next.innerHTML || (!selection.isCollapsed && part.contains(selection.anchorNode))) return;
  sources.set(part.id, next.innerHTML);
  const open = [...part.querySelectorAll("details[open]")].map((details) => details.id);
  const stops = (holder) => [holder, ...holder.querySelectorAll(focusable)];
  const holder = part.contains(document.activeElement) && document.activeElement.closest("[id]");
  const stop = holder && stops(holder).indexOf(document.activeElement);
  part.replaceWith(next);
  for (const id of open) document.getElementById(id)?.setAttribute("open", "");
  const heir = holder && document.getElementById(holder.id);
  if (heir) stops(heir)[stop]?.focus({ preventScroll: true });
}

async function refresh() {
  const response = await fetch(location.href, { cache: "no-cache", signal: AbortSignal.timeout(15000) });
  const next = new DOMParser().parseFromString(await response.text(), "text/html");
  const [main, nextMain] = [document, next].map((page) => page.querySelector("main"));
  if (!nextMain) throw new Error(`status ${response.status}`);
  if (main.id !== nextMain.id) {
    remember(nextMain);
    main.replaceWith(nextMain);
  }
  for (const part of parts(next)) swap(document.getElementById(part.id), part);
}

async function tick() {
  // A hidden tab asks for nothing, so that the server can stop reading the log.
  if ("live" in document.body.dataset && !document.hidden) {
    document.getElementById("lost").hidden = await refresh().then(() => true, () => false);
  }
  showTimes();
  setTimeout(tick, period);
}

remember(document);
showTimes();
setTimeout(tick, period);
