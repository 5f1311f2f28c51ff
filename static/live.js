// Keeps #live up to date: each event on the page's websocket makes htmx fetch that part again.

const live = document.getElementById("live");
const path = document.querySelector("[data-socket]")?.dataset.socket;
const REFRESH_MS = 250;
let pending = null;
let refreshed = 0;

export function refresh() {
  if (!live) return location.reload();
  pending ??= setTimeout(() => {
    pending = null;
    htmx.trigger(live, "refresh");
  }, Math.max(0, refreshed + REFRESH_MS - Date.now()));
}

live?.addEventListener("htmx:beforeRequest", () => (refreshed = Date.now()));

// A redirect means that the session has ended, and the whole page should follow it.
live?.addEventListener("htmx:beforeSwap", ({ detail }) => {
  if (new URL(detail.xhr.responseURL).pathname !== location.pathname) location.reload();
});

function connect(url) {
  const socket = new WebSocket(url);
  const offline = document.getElementById("offline");
  socket.onopen = () => (offline.hidden = true);
  socket.onmessage = ({ data }) => {
    const event = JSON.parse(data);
    url.searchParams.set("after", event.number);
    document.dispatchEvent(new CustomEvent(`wardround:${event.kind}`, { detail: event.data }));
    refresh();
  };
  socket.onclose = () =>
    setTimeout(() => {
      offline.hidden = false;
      refresh();
      connect(url);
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
