// A site's federation page: the connection test's outcome, and the browser's time zone as the first guess.

const zone = document.querySelector("select[name=time_zone][data-unset]");
const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
if (zone && [...zone.options].some((option) => option.value === here)) zone.value = here;

document.getElementById("connection")?.addEventListener("wardround:answer", ({ target, detail }) => {
  for (const item of target.querySelectorAll("[data-stage]")) {
    const { stage } = item.dataset;
    const [look, text] = detail.passed.includes(stage) ? ["done", "Passed"] : stage === detail.failed ? ["failed", "Failed"] : ["", "Not reached"];
    Object.assign(item.querySelector("span"), { className: `badge ${look}`, textContent: text });
  }
  Object.assign(target.querySelector("[role=status]"), { className: detail.failed ? "note error" : "note", textContent: detail.detail });
});
