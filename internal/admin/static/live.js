// Keeps the page current by fetching it again and patching in what differs.
// Nodes are changed in place, so focus, selection and open sections survive.
"use strict";

const intervalMS = 1500;
const timeoutMS = 10000;
const main = document.querySelector("main");
const statusLabel = document.getElementById("status");
const pauseButton = document.getElementById("pause");
const timeOfDay = new Intl.DateTimeFormat([], { timeStyle: "medium" });
const dayAndTime = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });
let paused = false;

function localizeTimes(root) {
  const today = new Date().toDateString();
  for (const element of root.querySelectorAll("time")) {
    const time = new Date(element.dateTime);
    element.textContent = (time.toDateString() === today ? timeOfDay : dayAndTime).format(time);
  }
}

function patch(old, next) {
  if (old.isEqualNode(next)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = next.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (name !== "open" && !next.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  patchChildren(old, next);
}

// Children are paired by id, or else by tag and order. Moving or removing a node
// would take the focus from it, so the others move around the one that has it.
function patchChildren(parent, next) {
  const key = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const unpaired = Map.groupBy(parent.childNodes, key);
  const wanted = [...next.childNodes].map((node) => {
    const old = unpaired.get(key(node))?.shift();
    if (old) patch(old, node);
    return old ?? node;
  });
  const hasFocus = (node) => node.contains(document.activeElement);
  for (const node of [...unpaired.values()].flat()) {
    if (!hasFocus(node)) node.remove();
  }
  let cursor = parent.firstChild;
  for (const node of wanted) {
    if (node === cursor || hasFocus(node)) cursor = node.nextSibling;
    else parent.insertBefore(node, cursor);
  }
}

function show(state) {
  if (statusLabel.textContent === state) return;
  statusLabel.textContent = state;
  statusLabel.className = state.toLowerCase();
}

async function refresh() {
  // Built from parts, since fetch refuses an address that holds a password.
  const response = await fetch(location.origin + location.pathname + location.search, {
    headers: { "If-None-Match": main.dataset.etag },
    signal: AbortSignal.timeout(timeoutMS),
  });
  if (response.status === 304) return;
  const next = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main[data-etag]");
  if (!next) throw new Error(`status ${response.status}`);
  localizeTimes(next);
  if (!paused) patch(main, next);
}

async function poll() {
  if (!paused && !document.hidden) {
    const state = await refresh().then(() => "Live", () => "Disconnected");
    if (!paused) show(state);
  }
  setTimeout(poll, intervalMS);
}

pauseButton.addEventListener("click", () => {
  paused = !paused;
  pauseButton.textContent = paused ? "Resume" : "Pause";
  show(paused ? "Paused" : "Live");
});
pauseButton.hidden = false;
localizeTimes(main);
show("Live");
setTimeout(poll, intervalMS);
