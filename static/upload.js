// Sends the chosen files as one study, or as several with a line of progress for each.

import { request, withFiles } from "./forms.js";
import { parts } from "./grouping.js";

const form = document.getElementById("upload");
const [grouping, patient, sending] = ["grouping", "patient", "sending"].map((id) => document.getElementById(id));
const each = document.getElementById("each");
let chosen = [];
let groups = [];
let decided = false; // by the user, between one study and several
let queue = Promise.resolve();
let unsent = 0;

function describe() {
  patient.disabled = each.checked; // one patient's details must not be given to many studies
  form.querySelector("button").textContent = each.checked ? `Analyse ${groups.length} studies` : "Analyse";
}

function regroup() {
  const found = parts(chosen, form.elements.task.selectedOptions[0].dataset.kind);
  groups = found.groups;
  grouping.hidden = groups.length < 2;
  grouping.querySelector("[data-count]").textContent = groups.length;
  if (!decided || grouping.hidden) (found.separate ? each : document.getElementById("whole")).checked = true;
  describe();
}

form.addEventListener("chosen", ({ detail }) => {
  [chosen, decided] = [detail, false];
  regroup();
});
form.elements.task.addEventListener("change", regroup);
grouping.addEventListener("change", () => {
  decided = true;
  describe();
});

// One study is left to forms.js.
form.addEventListener("submit", (event) => {
  if (!each.checked) return;
  event.preventDefault();
  const task = form.elements.task.value;
  sending.hidden = false;
  for (const group of groups) {
    const row = document.getElementById("sending-row").content.firstElementChild.cloneNode(true);
    row.cells[0].textContent = group.name;
    row.querySelector("progress").ariaLabel = `Upload of ${group.name}`;
    row.querySelector("button").onclick = () => enqueue(row, task, group.files);
    sending.querySelector("tbody").append(row);
    enqueue(row, task, group.files);
  }
  form.reset();
  form.elements.task.value = task;
});

function enqueue(row, task, files) {
  const [status, link, retry, progress] = ["span", "a", "button", "progress"].map((part) => row.querySelector(part));
  count(1);
  retry.hidden = true;
  status.textContent = "Waiting";
  queue = queue.then(async () => {
    const body = new FormData();
    body.append("task", task);
    status.textContent = "Sending";
    try {
      const study = await request(form, withFiles(body, files), progress);
      progress.value = 1;
      status.textContent = study.repeated ? "Already here" : "Sent";
      Object.assign(link, { href: `${location.pathname}${study.id}/`, hidden: false });
    } catch (problem) {
      status.textContent = problem.message;
      retry.hidden = false;
    }
    count(-1);
  });
}

function count(change) {
  unsent += change;
  const all = sending.querySelectorAll("tbody tr").length;
  const failed = sending.querySelectorAll("tbody button:not([hidden])").length;
  sending.querySelector("[role=status]").textContent = `${all - unsent - failed} of ${all} sent${failed ? `, ${failed} failed` : ""}`;
}

addEventListener("beforeunload", (event) => unsent && event.preventDefault());
