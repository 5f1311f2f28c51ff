// Sends every form and button that has `data-api` to the REST API, so that pages and scripts share one path.
//   data-method   other than POST
//   data-confirm  a question to ask first
//   data-next     where to go afterwards, with {id} filled in from the answer
//   data-reveal   a field of the answer to show in #secret
// A page's own script gets the answer as a `wardround:answer` event on the form or button.

import { chosenFiles } from "./drop.js";
import { refresh } from "./live.js";

// Not `element.dataset`, which on a form is hidden by a field of that name.
const option = (element, name) => element.getAttribute(`data-${name}`);

function request(element, body, progress) {
  return new Promise((resolve, reject) => {
    const xhr = new XMLHttpRequest(); // fetch does not report an upload's progress
    xhr.open(option(element, "method") ?? "POST", option(element, "api"));
    xhr.responseType = "json";
    xhr.setRequestHeader("X-CSRFToken", document.querySelector("meta[name=csrf-token]").content);
    if (progress) xhr.upload.onprogress = ({ loaded, total }) => (progress.value = loaded / total);
    xhr.onload = () => (xhr.status < 300 ? resolve(xhr.response) : reject(new Error(explain(xhr))));
    xhr.onerror = () => reject(new Error("The server could not be reached, or a file could not be read. Try again."));
    xhr.send(body);
  });
}

function explain({ response, status }) {
  if (!response) return `The server answered with error ${status}. Its log has the details.`;
  const texts = (value) => (typeof value === "string" ? [value] : Object.values(value).flatMap(texts));
  const line = ([field, value]) => (field === "detail" ? "" : `${field.replace("_", " ")}: `) + texts(value).join(" ");
  return Object.entries(response).map(line).join("\n");
}

async function bodyOf(form) {
  const group = form.querySelector("[data-at-least-one]");
  if (group && !group.querySelector(":checked")) throw new Error(group.dataset.atLeastOne);
  const body = new FormData(form);
  for (const { file, path } of await chosenFiles(form)) {
    body.append("files", file);
    body.append("paths", path);
  }
  return body;
}

async function send(element, body, progress) {
  const [question, next, reveal] = ["confirm", "next", "reveal"].map((name) => option(element, name));
  if (question && !confirm(question)) return;
  const answer = await request(element, body, progress);
  element.dispatchEvent(new CustomEvent("wardround:answer", { detail: answer }));
  if (next) return location.assign(next.replace("{id}", answer?.id));
  element.reset?.();
  if (reveal) {
    const secret = document.getElementById("secret");
    secret.hidden = false;
    Object.assign(secret.querySelector("textarea"), { value: answer[reveal] }).select();
  } else {
    refresh();
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!option(form, "api")) return;
  event.preventDefault();
  const [error, progress, button] = ["[data-error]", "progress", "button"].map((part) => form.querySelector(part));
  const busy = (state) => {
    button.disabled = state;
    if (progress) progress.hidden = !state;
  };
  error.hidden = true;
  busy(true);
  try {
    await send(form, await bodyOf(form), progress);
  } catch (problem) {
    error.textContent = problem.message;
    error.hidden = false;
  }
  busy(false);
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button[data-api]");
  if (!button) return;
  try {
    await send(button, button.name ? new URLSearchParams({ [button.name]: button.value }) : null);
  } catch (problem) {
    document.getElementById("problem-text").textContent = problem.message;
    document.getElementById("problem").showModal();
  }
});
