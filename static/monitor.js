// The monitor's charts, by week.

const weeks = JSON.parse(document.getElementById("weeks").textContent);
const bar = (label, value, colour) => ({ type: "bar", label, data: weeks.map(value), backgroundColor: colour });
const line = (label, value) => ({ type: "line", label, data: weeks.map(value), borderColor: "#0f6b66", backgroundColor: "#0f6b66", borderWidth: 2, spanGaps: true, clip: false });

const CHARTS = {
  analyses: {
    datasets: [
      bar("Refused", (week) => week.refused, "#d9730d"),
      bar("Failed", (week) => week.failed, "#9c2020"),
      bar("Scored", (week) => week.analyses - week.refused - week.failed, "#7fb8b3"),
    ],
    y: { stacked: true, ticks: { precision: 0 } },
  },
  scores: { datasets: [line("Mean", (week) => week.mean_score)], y: { beginAtZero: true } },
  agreement: {
    datasets: [line("Agreed", (week) => (week.reviewed ? week.agreed / week.reviewed : null))],
    y: { min: 0, max: 1, ticks: { stepSize: 0.25, format: { style: "percent", minimumFractionDigits: 0, maximumFractionDigits: 0 } } },
  },
};

Chart.defaults.font.family = "system-ui, sans-serif";
for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
  const { datasets, y } = CHARTS[canvas.dataset.chart];
  const labels = weeks.map(({ start }) => new Date(start).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" }));
  new Chart(canvas, {
    data: { labels, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: { x: { stacked: true, grid: { display: false }, ticks: { maxTicksLimit: 7, maxRotation: 0 } }, y },
      plugins: { legend: { display: datasets.length > 1, position: "bottom", labels: { boxWidth: 10 } } },
    },
  });
}
