// Keeps #live up to date: each event on the page's websocket makes htmx fetch that part again.

const live = document.getElementById("live");
const path = document.querySelector("[data-socket]")?.dataset.socket;
const REFRESH_MS = 250;
let pending = null;
let asked = 0;
let due = 0;
let listening = true;

export function refresh() {
  if (!live) return location.reload();
  pending ??= setTimeout(() => {
    pending = null;
    htmx.trigger(live, "refresh");
  }, Math.max(0, due - Date.now()));
}

// The longer the server takes over a refresh, the longer it is left in peace.
live?.addEventListener("htmx:beforeRequest", () => (due = (asked = Date.now()) + REFRESH_MS));
live?.addEventListener("htmx:afterRequest", () => (due += Math.min(4 * (Date.now() - asked), 3000)));

// A redirect means that the session has ended, and the whole page should follow it.
live?.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (new URL(detail.xhr.responseURL).pathname !== location.pathname) location.reload();
});

function showOffline(lost) {
  document.getElementById("offline").hidden = !lost;
  live?.classList.toggle("stale", lost);
}

// A connection that is cut without a word leaves the socket looking open, and only a request finds that out.
live?.addEventListener("htmx:afterRequest", ({ detail }) => showOffline(!detail.successful || !listening));

function connect(url, again = false) {
  const socket = new WebSocket(url);
  socket.onopen = () => {
    listening = true;
    if (again) refresh();
  };
  socket.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    url.searchParams.set("after", event.number);
    document.dispatchEvent(new CustomEvent(`wardround:${event.kind}`, { detail: event.data }));
    refresh();
  };
  socket.onclose = () =>
    setTimeout(() => {
      listening = false;
      showOffline(true);
      refresh();
      connect(url, true);
    }, 2000);
}

function localizeTimes() {
  for (const time of document.querySelectorAll("time")) {
    time.textContent = new Date(time.dateTime).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  }
}

localizeTimes();
document.addEventListener("htmx:afterSwap", localizeTimes);
if (path) connect(new URL(path, location.origin.replace("http", "ws")));
// A site that falls silent sends no event.
if (live?.dataset.every) setInterval(refresh, live.dataset.every * 1000);
