// Keeps the open page up to date, by morphing it: scroll, focus and what is being typed all stay.
const POLL_MS = 500;
const OFFLINE = "evaldeco is not answering. This page will catch up when it does.";
const follower = document.getElementById("follower");
const toast = document.getElementById("toast");
let pollTimer, toastTimer, askedAt;

const revision = () => document.getElementById("page").dataset.revision;
const isTypedIn = (node) => node === document.activeElement && node.matches("input[type=search]");

function say(text, tone = "") {
  toast.textContent = text;
  toast.className = tone;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), tone ? 8000 : 2500);
}

// An empty revision marks a page that left its slow parts to this request.
function poll(delay = revision() ? POLL_MS : 0) {
  clearTimeout(pollTimer);
  if (revision() === undefined) return;
  pollTimer = setTimeout(() => {
    poll(POLL_MS); // In case this request gives way to one that the user made.
    if (!document.hidden || !revision()) htmx.trigger(follower, "refresh");
  }, delay);
}

Object.assign(Idiomorph.defaults.callbacks, {
  beforeNodeMorphed: (node) => !node.matches?.(".edited") && !isTypedIn(node),
  beforeAttributeUpdated: (name) => name !== "open",
  // htmx binds an element to the address that it had when first seen.
  afterNodeMorphed: (node) => node.matches?.("[hx-get], [hx-post]") && htmx.process(node),
});

htmx.on("htmx:configRequest", ({ detail }) => {
  if (detail.elt !== follower) return;
  detail.path = location.pathname + location.search;
  detail.headers["X-Revision"] = revision();
});

htmx.on(follower, "htmx:beforeSend", () => {
  clearTimeout(pollTimer);
  askedAt = performance.now();
});

// A page that is slow to compute is asked for less often.
htmx.on(follower, "htmx:afterRequest", () => {
  poll(Math.max(POLL_MS, 2 * (performance.now() - askedAt)));
});

// A button that steers reruns changes under the pointer, so a double click counts once.
document.addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest("#watch") && event.stopPropagation(),
  { capture: true },
);

htmx.on("saved", () => poll(0));
htmx.on("htmx:responseError", ({ detail }) => say(detail.xhr.responseText, "bad"));
htmx.on("htmx:sendError", () => say(OFFLINE, "bad"));
htmx.on("htmx:afterOnLoad", () => toast.textContent === OFFLINE && say(""));
document.addEventListener("visibilitychange", () => poll(0));
document.addEventListener("DOMContentLoaded", () => poll());
