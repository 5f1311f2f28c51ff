// The study viewer. Panzoom pans and zooms, an SVG filter applies the window, and CSS switches the overlays.

const PAN_PIXELS = 40;
const started = new WeakSet();

function start(viewer) {
  const [frame, stack] = [".frame", ".stack"].map((part) => viewer.querySelector(part));
  const { slice, width, level, mask, heat, restore } = viewer.querySelector("form").elements;
  const panzoom = Panzoom(stack, { minScale: 1, maxScale: 12, canvas: true, panOnlyWhenZoomed: true, cursor: "" });
  // Back at its own size it cannot be dragged, so it must not be left off center.
  stack.addEventListener("panzoomzoom", ({ detail }) => detail.scale <= 1 && panzoom.pan(0, 0, { force: true }));

  function draw() {
    const slope = 255 / width.valueAsNumber;
    for (const channel of viewer.querySelectorAll("feComponentTransfer > *")) {
      channel.setAttribute("slope", slope);
      channel.setAttribute("intercept", 0.5 - (slope * level.valueAsNumber) / 255);
    }
    viewer.querySelector("[data-window]").textContent = `W ${width.value} L ${Math.round(level.value)}`;
    if (!slice) return;
    viewer.querySelector("[data-number]").textContent = slice.value;
    [...stack.children].forEach((one, index) => (one.hidden = index + 1 !== slice.valueAsNumber));
  }

  function move(slider, by) {
    if (!slider) return;
    slider.valueAsNumber += by;
    slider.dispatchEvent(new Event("input", { bubbles: true }));
  }

  function pan(x, y) {
    const step = PAN_PIXELS / panzoom.getScale();
    panzoom.pan(x * step, y * step, { relative: true });
  }

  const keys = {
    ArrowUp: () => move(slice, 1),
    ArrowDown: () => move(slice, -1),
    ArrowRight: () => move(level, 5),
    ArrowLeft: () => move(level, -5),
    "]": () => move(width, 10),
    "[": () => move(width, -10),
    "+": () => panzoom.zoomIn({ animate: false }),
    "=": () => keys["+"](),
    "-": () => panzoom.zoomOut({ animate: false }),
    m: () => mask.click(),
    h: () => heat?.click(),
    r: () => restore.click(),
  };
  const shifted = { ArrowUp: () => pan(0, 1), ArrowDown: () => pan(0, -1), ArrowLeft: () => pan(1, 0), ArrowRight: () => pan(-1, 0) };

  frame.addEventListener("keydown", (event) => {
    const act = (event.shiftKey && shifted[event.key]) || keys[event.key];
    if (!act || event.metaKey || (event.ctrlKey && !event.altKey)) return; // AltGr, which types [, is Ctrl with Alt
    event.preventDefault();
    act();
  });
  frame.addEventListener(
    "wheel",
    (event) => {
      event.preventDefault();
      if (event.ctrlKey || !slice) panzoom.zoomWithWheel(event);
      else move(slice, -Math.sign(event.deltaY));
    },
    { passive: false },
  );
  // The right button sets the window, as in other viewers, so Panzoom is not told of it.
  viewer.addEventListener(
    "pointerdown",
    (event) => {
      if (!frame.contains(event.target)) return;
      frame.focus({ preventScroll: true });
      if (event.button === 2) event.stopPropagation();
    },
    { capture: true },
  );
  frame.addEventListener("contextmenu", (event) => event.preventDefault());
  frame.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
    if (buttons !== 2) return;
    move(width, movementX);
    move(level, movementY);
  });
  viewer.addEventListener("input", draw);
  viewer.addEventListener("click", ({ target }) => keys[target.dataset.key]?.());
  restore.addEventListener("click", () => {
    for (const slider of [width, level]) slider.value = slider.defaultValue;
    panzoom.reset({ animate: false });
    draw();
  });
  // Once someone scrolls, every slice will be wanted.
  slice?.addEventListener("input", () => stack.querySelectorAll("img").forEach((image) => (image.loading = "eager")), { once: true });
  draw();
}

function startNew() {
  const viewer = document.querySelector("[data-viewer]");
  if (!viewer || started.has(viewer)) return;
  started.add(viewer);
  start(viewer);
}

document.addEventListener("htmx:afterSwap", startNew);
startNew();
