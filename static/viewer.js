// Moves through a study's slices with the slider or the wheel.

function show(viewer) {
  const number = viewer.querySelector("[type=range]").valueAsNumber;
  viewer.querySelector("output").value = number;
  viewer.querySelectorAll("[data-slice]").forEach((slice, index) => {
    slice.hidden = index + 1 !== number;
    for (const image of slice.children) image.loading = "eager"; // once someone scrolls, all will be wanted
  });
}

document.addEventListener("input", ({ target }) => {
  if (target.matches("[data-viewer] [type=range]")) show(target.closest("[data-viewer]"));
});

document.addEventListener(
  "wheel",
  (event) => {
    const viewer = event.target.closest("[data-viewer]");
    const slider = viewer?.querySelector("[type=range]");
    if (!slider) return;
    event.preventDefault();
    slider.valueAsNumber += Math.sign(event.deltaY);
    show(viewer);
  },
  { passive: false },
);
