// Loss and metric by round. On a run's page the lines are the federation's and each site's, and new rounds arrive over
// the websocket. Where runs are compared, each has one line.

const COLOURS = ["#2a78c8", "#d9730d", "#8f5bc4", "#c8457e", "#6d8f1f", "#8a6a4f"];
const read = (id) => JSON.parse(document.getElementById(id)?.textContent ?? "null");
const rounds = read("finished-rounds");
const compared = read("compared-runs");

Chart.defaults.font.family = "system-ui, sans-serif";
const charts = [...document.querySelectorAll("canvas[data-figure]")].map(
  (canvas) =>
    new Chart(canvas, {
      type: "line",
      options: {
        animation: false,
        maintainAspectRatio: false,
        interaction: { mode: "x", intersect: false },
        scales: { x: { type: "linear", title: { display: true, text: "Round" }, ticks: { precision: 0 }, grid: { display: false }, suggestedMin: 1, suggestedMax: 2 } },
        plugins: { legend: { position: "bottom", labels: { boxWidth: 10, boxHeight: 2 } } },
      },
    }),
);

// Each has a name, and figures with their round's number.
function lines() {
  if (compared) return compared.map((run) => ({ ...run, width: 2 }));
  const sites = new Map(rounds.flatMap((round) => round.sites.map((site) => [site.id, site.name])));
  const ofSite = (id) => rounds.map(({ number, sites }) => ({ number, ...sites.find((site) => site.id === id) }));
  return [{ name: "All sites", rounds, width: 3, colour: "#17242b" }, ...[...sites].map(([id, name]) => ({ name, rounds: ofSite(id), width: 1 }))];
}

function draw() {
  for (const chart of charts) {
    chart.data.datasets = lines().map(({ name, rounds, width, colour }, i) => ({
      label: name,
      data: rounds.map((round) => ({ x: round.number, y: round[chart.canvas.dataset.figure] ?? null })),
      borderColor: colour ?? COLOURS[i % COLOURS.length],
      backgroundColor: colour ?? COLOURS[i % COLOURS.length],
      borderWidth: width,
      pointRadius: rounds.length > 30 ? 0 : width + 1,
    }));
    chart.update();
  }
}

document.addEventListener("wardround:round", ({ detail }) => {
  if (!rounds.some((round) => round.number === detail.number)) rounds.push(detail); // the page may have come with it
  draw();
});
draw();
