// Sends every form and button that has `data-api` to the REST API, so that pages and scripts share one path.
//   data-method   other than POST
//   data-fields   more fields for a button to send, as a query string
//   data-confirm  a question to ask first
//   data-next     where to go afterwards, with a {field} filled in from the answer
//   data-reveal   a field of the answer to show in #secret
// A page's own script gets the answer as a `wardround:answer` event on the form or button.

import { chosenFiles } from "./drop.js";
import { refresh } from "./live.js";

// Not `element.dataset`, which on a form is hidden by a field of that name.
const option = (element, name) => element.getAttribute(`data-${name}`);

export function request(element, body, progress) {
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

async function bodyOf(form, submitter) {
  const group = form.querySelector("[data-at-least-one]");
  if (group && !group.querySelector(":checked")) throw new Error(group.dataset.atLeastOne);
  return withFiles(new FormData(form, submitter), await chosenFiles(form));
}

export function withFiles(body, files) {
  for (const { file, path } of files) {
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
  if (next) return location.assign(next.replace(/{(\w+)}/g, (_, field) => answer?.[field]));
  element.reset?.();
  if (reveal) {
    const secret = document.getElementById("secret");
    secret.hidden = false;
    Object.assign(secret.querySelector("textarea"), { value: answer[reveal] }).select();
    if (document.getElementById("live")) refresh(); // without it, the page would be reloaded and the secret lost
  } else {
    refresh();
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!option(form, "api") || event.defaultPrevented) return;
  event.preventDefault();
  const [error, progress] = ["[data-error]", "progress"].map((part) => form.querySelector(part));
  const button = event.submitter ?? form.querySelector("button");
  const busy = (state) => {
    button.disabled = state;
    if (progress) progress.hidden = !state;
  };
  const body = bodyOf(form, event.submitter); // first, as a disabled button gives no value
  error.hidden = true;
  busy(true);
  try {
    await send(form, await body, progress);
  } catch (problem) {
    error.textContent = problem.message;
    error.hidden = false;
  }
  busy(false);
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button[data-api]");
  if (!button) return;
  const body = new URLSearchParams(option(button, "fields") ?? "");
  if (button.name) body.set(button.name, button.value);
  try {
    await send(button, body.size ? body : null);
  } catch (problem) {
    document.getElementById("problem-text").textContent = problem.message;
    document.getElementById("problem").showModal();
  }
});
