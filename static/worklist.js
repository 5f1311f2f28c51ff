// Applies the filters as they are typed. The page stays, so that uploads go on.

import { refresh } from "./live.js";

const filters = document.getElementById("filters");

for (const kind of ["input", "submit"]) {
  filters.addEventListener(kind, (event) => {
    event.preventDefault();
    const query = new URLSearchParams([...new FormData(filters)].filter(([, value]) => value));
    history.replaceState(null, "", `?${query}`);
    refresh();
  });
}

document.getElementById("live").addEventListener("htmx:configRequest", ({ detail }) => {
  detail.path = location.pathname + location.search;
});
