// The drop zone: files or folders, dropped or chosen, each with its path.

const zone = document.querySelector("[data-drop]");
let chosen = Promise.resolve([]);

export function chosenFiles(form) {
  return form.contains(zone) ? chosen : [];
}

async function walk(entry) {
  if (entry.isFile) {
    return [{ file: await new Promise((...ends) => entry.file(...ends)), path: entry.fullPath.slice(1) }];
  }
  const reader = entry.createReader();
  const found = [];
  // A reader gives a folder's entries a hundred at a time.
  for (let batch; (batch = await new Promise((...ends) => reader.readEntries(...ends))).length; ) {
    found.push(...(await Promise.all(batch.map(walk))));
  }
  return found.flat();
}

if (zone) {
  const label = zone.querySelector("[data-chosen]");
  const prompt = label.textContent;
  const listed = (files) => [...files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));
  const choose = async (files) => {
    const all = await (chosen = Promise.resolve(files));
    const size = (all.reduce((sum, { file }) => sum + file.size, 0) / 2 ** 20).toFixed(1);
    label.textContent = all.length ? `${all.length === 1 ? all[0].path : `${all.length} files`}, ${size} MB` : prompt;
    zone.dispatchEvent(new CustomEvent("chosen", { bubbles: true, detail: all }));
  };
  zone.addEventListener("change", ({ target }) => choose(listed(target.files)));
  zone.closest("form").addEventListener("reset", () => choose([]));
  // The whole page takes a drop, because one that misses the zone would open the file in its place.
  document.addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  document.addEventListener("dragleave", () => zone.classList.remove("over"));
  document.addEventListener("drop", (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    choose(entries.length ? Promise.all(entries.map(walk)).then((all) => all.flat()) : listed(event.dataTransfer.files));
  });
}
