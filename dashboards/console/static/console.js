// Keeps a page up to date: fetches it again, and changes only what differs, so that focus, scrolling and typing stay.

const main = document.querySelector("main");
const pulse = document.getElementById("pulse");
const notice = document.getElementById("notice");
const UNSEEN_EVERY = 30; // seconds, in a tab that is not shown
let version, timer, newest = 0;

// Unlike fetch, it parses the answer itself, so no text is ever handed to the page as HTML.
function request(address, { form, headers = {} } = {}) {
  return new Promise((resolve) => {
    const call = new XMLHttpRequest();
    call.open(form ? "POST" : "GET", address);
    call.responseType = "document";
    call.timeout = 30_000;
    for (const [name, value] of Object.entries(headers)) if (value) call.setRequestHeader(name, value);
    call.onloadend = () => resolve(call);
    call.send(form);
  });
}

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  if (old.dataset.from) return;
  for (const { name } of [...old.attributes]) if (name !== "open" && !fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old.matches("select:focus")) return;
  // A node is known again by its id or, without one, by its place among those of its name.
  const keyed = (parent, seen = {}) =>
    new Map([...parent.childNodes].map((node) => [node.id || node.nodeName + (seen[node.nodeName] = -~seen[node.nodeName]), node]));
  const [have, want] = [keyed(old), keyed(fresh)];
  for (const [key, node] of have) if (want.get(key)?.nodeName !== node.nodeName) node.remove();
  let next = old.firstChild;
  for (const [key, node] of want) {
    const kept = have.get(key)?.parentNode && have.get(key);
    if (kept) morph(kept, node);
    // An element that is moved loses its scrolling, so the spaces around it are moved instead.
    while (kept instanceof Element && next instanceof Text) next = next.nextSibling;
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept || node, next);
  }
}

function show(call) {
  const focused = document.activeElement, home = focused.closest("[id]")?.id;
  morph(main, call.response.querySelector("main"));
  document.title = call.response.title;
  version = call.getResponseHeader("ETag");
  // What had the focus may have moved to another list.
  if (document.activeElement !== focused) {
    const heir = focused.isConnected ? focused : document.getElementById(home)?.querySelector("[data-row]");
    heir?.focus({ preventScroll: true });
  }
  fillOpenSteps();
}

// Of answers that overtake each other, only that to the newest request counts.
async function load(address, options = {}) {
  const number = ++newest, began = performance.now();
  clearTimeout(timer);
  const call = await request(address, options);
  if (call.status === 401) return location.reload();
  if (!options.unasked) notice.textContent = call.status === 200 ? "" : causeOf(call);
  if (number !== newest) return;
  if (call.status === 200) show(call);
  if (call.status === 200 && options.becomes) history.replaceState(null, "", options.becomes);
  if (!options.form) showPulse(call.status === 200 || call.status === 304);
  schedule(performance.now() - began);
}

const causeOf = (call) => call.response?.getElementById("cause")?.textContent ?? "stallwatch does not answer. Try again.";
const refresh = () => load(keepingOpenSteps(location), { headers: { "If-None-Match": version }, unasked: true });

function keepingOpenSteps({ pathname, search }) {
  const query = new URLSearchParams(search);
  for (const step of main.querySelectorAll(".step:has([open], :focus)")) query.append("keep", step.id.replace("step-", ""));
  return `${pathname}?${query}`;
}

function schedule(took = 0) {
  // A slow page is asked for less often, so that it takes a fifth of the server's time at most.
  const every = document.hidden ? UNSEEN_EVERY : main.dataset.every;
  if (main.dataset.every) timer = setTimeout(refresh, Math.max(every * 1000, Math.min(4 * took, 20_000)));
}

function showPulse(isLive) {
  const word = !main.dataset.every ? "" : isLive ? "live" : "offline";
  if (pulse.className !== word) pulse.className = pulse.textContent = word;
}

async function fillOpenSteps() {
  for (const place of main.querySelectorAll("details[open] > [data-from]:not([data-asked])")) {
    place.dataset.asked = "";
    const whole = (await request(place.dataset.from)).response?.getElementById("whole");
    if (whole) place.replaceChildren(...whole.childNodes);
    else delete place.dataset.asked;
  }
}

const rows = () => [...main.querySelectorAll("[data-row]")];

function filter(form) {
  const given = [...new FormData(form)].filter(([, value]) => value);
  const address = form.getAttribute("action") + (given.length ? `?${new URLSearchParams(given)}` : "");
  load(address, { becomes: address });
}

// A question stays in its place once it is answered, so that the answer can be changed.
async function answer(address, form, button) {
  const call = await request(address, { form, headers: { Prefer: "return=minimal" } });
  if (call.status === 401) return location.reload();
  notice.textContent = call.status === 204 ? "" : causeOf(call);
  if (call.status === 204) for (const other of button.form.querySelectorAll("button")) other.ariaPressed = other === button;
}

main.addEventListener("toggle", fillOpenSteps, true);
main.addEventListener("input", ({ target: { form } }) => {
  if (form?.id !== "filters") return;
  clearTimeout(timer);
  newest++;
  timer = setTimeout(filter, 150, form);
});
main.addEventListener("submit", async (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.id === "filters") return filter(form);
  const fields = new URLSearchParams(new FormData(form, event.submitter));
  const address = new URL(form.getAttribute("action"), location);
  if (form.closest(".question")) return answer(address, fields, event.submitter);
  address.searchParams.set("back", keepingOpenSteps(location));
  if (form.popover) form.hidePopover();
  await load(address, { form: fields });
  if (!notice.textContent) form.reset();
});
main.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-unfolds]");
  if (!link || event.metaKey || event.ctrlKey) return;
  event.preventDefault();
  const first = link.dataset.unfolds;
  await load(keepingOpenSteps(link), { becomes: link.pathname + link.search });
  document.getElementById(first)?.querySelector("[data-row]").focus();
});
notice.addEventListener("click", () => notice.replaceChildren());
document.addEventListener("visibilitychange", () => document.hidden || !main.dataset.every || refresh());
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") notice.replaceChildren();
  if (event.key === "Escape" && event.target.form?.id === "filters") {
    event.preventDefault(); // which would empty the search
    event.target.blur();
  }
  if (event.target.matches("input, textarea, select") || event.metaKey || event.ctrlKey || event.altKey) return;
  const from = main.contains(event.target) && event.target !== main ? event.target : main.querySelector(":target") ?? main;
  const lies = (side) => (row) => from.compareDocumentPosition(row) & side;
  const target = {
    j: () => rows().find(lies(Node.DOCUMENT_POSITION_FOLLOWING)),
    k: () => rows().findLast(lies(Node.DOCUMENT_POSITION_PRECEDING)),
    "/": () => document.getElementById("q") ?? document.querySelector(".brand").click(),
  }[event.key]?.();
  if (!target) return;
  event.preventDefault();
  target.focus();
});

const theme = document.getElementById("theme");
theme.hidden = false;
theme.addEventListener("click", () => {
  const root = document.documentElement.dataset;
  const isDark = root.theme === "auto" ? matchMedia("(prefers-color-scheme: dark)").matches : root.theme === "dark";
  root.theme = isDark ? "light" : "dark";
  document.cookie = `stallwatch-theme=${root.theme}; path=/; max-age=31536000; samesite=lax`;
});

showPulse(true);
schedule();
