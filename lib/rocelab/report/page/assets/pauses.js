// The pause heat map: which queues were held, when, and for how much of the time.

const MAX_PAUSE_ROWS = 24;
const PAUSE_ROW_PX = 15;

function drawPauses(view) {
  const { data, runs } = view;
  const pausedUs = (n) => most(runs.map((run) => run.queues[n].paused_us));
  const positions = [...runs[0].queues.keys()].filter(pausedUs);
  if (!positions.length) return void html(openSection("pauses"), "p", { class: "empty" }, "Nothing was paused.");
  const body = openSection("pauses", [["share of the time paused, 0 to 100%", "paused"]]);

  const firstUs = (n) => Math.min(...runs.map((run) => run.times_us[run.queues[n].paused_permille?.findIndex(Boolean)] ?? 1e18));
  const shown = positions.toSorted((a, b) => pausedUs(b) - pausedUs(a)).slice(0, MAX_PAUSE_ROWS).sort((a, b) => firstUs(a) - firstUs(b));
  const hops = shown.map((n) => hopName(data, runs[0].queues[n]));
  const classes = new Set(shown.map((n) => runs[0].queues[n].number & 7));
  const labels = shown.map((n, row) => hops[row] + (classes.size > 1 ? `, q${runs[0].queues[n].number & 7}` : ""));
  const left = Math.min(190, most([...labels, "paused at once"].map((label) => textWidth(label))) + 14);
  const totals = runs.map((run) => run.times_us.slice(1).map((_, n) => sum(run.paused.map((queue) => queue.paused_permille[n])) / 1000));
  const limit = Math.ceil(most(totals.map(most))) || 1;

  cellsFor(body, view).forEach(([cell, run], side) => {
    if (!run.paused.length) return void html(cell, "p", { class: "empty" }, "Nothing was paused.");
    const chart = timeChart(cell, view, run, { height: 52 + shown.length * PAUSE_ROW_PX, left, right: 66 });
    const [floor, top] = [chart.top + 40, chart.top + 50];
    const line = polyline(stepPoints(chart.xs, totals[side].map((total) => floor - (40 * total) / limit)));
    svg(chart.plot, "path", { class: "total", d: `${line}V${floor}H${chart.left}z` });
    svg(chart.under, "path", { class: "grid", d: `M${chart.left} ${chart.top}H${chart.right}M${chart.left} ${floor}H${chart.right}` });
    svg(chart.root, "text", { class: "end strong", x: left - 8, y: floor - 16 }, "paused at once");
    svg(chart.root, "text", { x: chart.right + 8, y: chart.top + 4 }, showNumber(limit));
    svg(chart.root, "text", { x: chart.right + 8, y: floor + 4 }, "0");
    const queues = shown.map((n) => run.queues[n]);
    queues.forEach((queue, row) => {
      const y = top + row * PAUSE_ROW_PX;
      svg(chart.under, "path", { class: "blank", d: box(left, y, chart.xs.at(-1) - left, PAUSE_ROW_PX - 1) });
      svg(svg(chart.root, "text", { class: "end", x: left - 8, y: y + 11 }, shortened(labels[row], left - 9)), "title", {}, queueName(data, queue));
      svg(chart.root, "text", { class: "paused-for", x: chart.right + 8, y: y + 11 }, showUs(queue.paused_us));
    });
    const shares = queues.map((queue) => (queue.paused_permille ?? []).map((permille) => permille / 1000));
    heatRows(chart, shares, top, PAUSE_ROW_PX, "paused");
  });
  note(
    body,
    "A row is a sender's queue that its neighbour paused, in the order in which pauses reached them; on the right, its whole time paused.",
    `The curve on top is the mean number paused, of all queues${data.queues_left_out ? " on this page" : ""}.`,
    positions.length > shown.length && `Rows are the ${shown.length} longest paused of ${showNumber(positions.length)}.`,
  );
}
