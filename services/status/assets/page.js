// The server renders everything. This fetches the page again, and changes only what differs, so that focus and selected text stay.
const period = Number(document.body.dataset.refresh);

// opened has the ids of the rows that the reader has opened. It outlasts a restart of the server, and Back.
const storageKey = `opened:${location.pathname}${location.search}`;
const opened = new Set(JSON.parse(sessionStorage.getItem(storageKey) ?? "[]"));

function noteOpened({ target }) {
  if (!target.id || !target.isConnected) return;
  if (target.open) opened.add(target.id);
  else opened.delete(target.id);
  sessionStorage.setItem(storageKey, JSON.stringify([...opened]));
}

function reopen() {
  for (const id of opened) document.getElementById(id)?.setAttribute("open", "");
}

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

function update(shown, next) {
  if (shown.nodeType !== Node.ELEMENT_NODE) {
    if (shown.data !== next.data) shown.data = next.data;
  } else if (shown.matches("time")) {
    shown.dateTime = next.dateTime;
  } else {
    updateAttributes(shown, next);
    updateChildren(shown, next);
  }
}

function updateAttributes(shown, next) {
  for (const name of shown.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) shown.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (shown.getAttribute(name) !== value) shown.setAttribute(name, value);
  }
}

// updateChildren pairs children by their ids, and those without one by their order.
function updateChildren(shown, next) {
  const left = [...shown.childNodes];
  for (const child of [...next.childNodes]) {
    const at = left.findIndex((old, i) => old.nodeName === child.nodeName && (child.id ? old.id === child.id : i === 0 && !old.id));
    if (at < 0) {
      shown.insertBefore(child, left[0] ?? null);
      continue;
    }
    for (const passed of left.splice(0, at)) passed.remove();
    update(left.shift(), child);
  }
  for (const old of left) old.remove();
}

async function refresh() {
  const response = await fetch(location.href, { cache: "no-cache", signal: AbortSignal.timeout(15000) });
  const next = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!next.querySelector("main")) throw new Error(`status ${response.status}`);
  for (const part of ["#cluster", "#heard", "main"]) update(document.querySelector(part), next.querySelector(part));
  reopen();
}

async function tick() {
  // A hidden tab asks for nothing, so that the server can stop reading the log.
  if (!document.hidden) document.getElementById("lost").hidden = await refresh().then(() => true, () => false);
  showTimes();
  setTimeout(tick, period);
}

document.addEventListener("toggle", noteOpened, true);
reopen();
showTimes();
setTimeout(tick, period);
