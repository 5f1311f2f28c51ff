// A run's loss and metric by round, for the federation and for each site. New rounds arrive over the websocket.

const SITE_COLOURS = ["#2a78c8", "#d9730d", "#8f5bc4", "#c8457e", "#6d8f1f", "#8a6a4f"];
const rounds = JSON.parse(document.getElementById("finished-rounds").textContent);

Chart.defaults.font.family = "system-ui, sans-serif";
const charts = [...document.querySelectorAll("canvas[data-figure]")].map(
  (canvas) =>
    new Chart(canvas, {
      type: "line",
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "index", intersect: false },
        scales: { x: { title: { display: true, text: "Round" }, grid: { display: false }, offset: true } },
        plugins: { legend: { position: "bottom", labels: { boxWidth: 10, boxHeight: 2 } } },
      },
    }),
);

function draw() {
  const line = (label, data, colour, width) => ({ label, data, borderColor: colour, backgroundColor: colour, borderWidth: width, pointRadius: width + 1 });
  for (const chart of charts) {
    const figure = chart.canvas.dataset.figure;
    const ofSite = (id) => rounds.map((round) => round.sites.find((site) => site.id === id)[figure]);
    chart.data.labels = rounds.map((round) => round.number);
    chart.data.datasets = [
      line("All sites", rounds.map((round) => round[figure]), "#17242b", 3),
      ...(rounds[0]?.sites ?? []).map((site, i) => line(site.name, ofSite(site.id), SITE_COLOURS[i % SITE_COLOURS.length], 1)),
    ];
    chart.update();
  }
}

document.addEventListener("wardround:round", ({ detail }) => {
  if (!rounds.some((round) => round.number === detail.number)) rounds.push(detail);
  draw();
});
draw();
