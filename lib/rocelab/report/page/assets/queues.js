// A queue's depth against Kmin, Kmax and the XOFF level.

const hopName = (data, { number }) => `${portName(data, number >> 3)} → ${portName(data, (number >> 3) ^ 1)}`;
const queueName = (data, queue) => `${hopName(data, queue)} (${data.ports[queue.number >> 3][1]}, queue ${queue.number & 7})`;

function levelsOf(run, queue) {
  return [
    { name: "peak", style: "peak", bytes: queue.peak_bytes || undefined },
    { name: "Kmin", style: "ecn", bytes: queue.kmin_bytes },
    { name: "Kmax", style: "ecn", bytes: queue.kmax_bytes },
    { name: run.uses_credits ? "stop" : "XOFF", style: "xoff", bytes: queue.xoff_seen_bytes, remark: "first seen" },
    { name: "XOFF", style: "computed", bytes: queue.xoff_computed_bytes, remark: "computed, 1 sender" },
  ].filter((level) => level.bytes !== undefined);
}

function drawLevels(chart, levels, y, limitBytes) {
  const labels = levels.sort((a, b) => b.bytes - a.bytes).map((level) => ({
    level,
    y: y(Math.min(level.bytes, limitBytes)) + 4,
    height: level.remark ? 26 : 14,
  }));
  // Labels that would collide move down, and back up if that takes them off the chart.
  labels.forEach((label, n) => {
    if (n) label.y = Math.max(label.y, labels[n - 1].y + labels[n - 1].height);
  });
  labels.reduceRight((floor, label) => (label.y = Math.min(label.y, floor - label.height)), chart.bottom + 16);
  for (const { level, y: labelY } of labels) {
    const isOff = level.bytes > limitBytes;
    const d = `M${chart.left} ${y(level.bytes)}H${chart.right}L${chart.right + 8} ${labelY - 4}`;
    if (!isOff) svg(chart.plot, "path", { class: `level ${level.style}`, d });
    const place = { class: `for-${level.style}`, x: chart.right + 11 };
    svg(chart.root, "text", { ...place, y: labelY }, `${level.name} ${showBytes(level.bytes)}${isOff ? " ↑" : ""}`);
    if (level.remark) svg(chart.root, "text", { ...place, y: labelY + 12 }, level.remark);
  }
}

function drawQueue(holder, view, position) {
  const levelsBytes = view.runs.flatMap((run) => levelsOf(run, run.queues[position]).map((level) => level.bytes));
  const peakBytes = most(view.runs.map(({ queues }) => queues[position].peak_bytes));
  const kminsBytes = view.runs.map(({ queues }) => queues[position].kmin_bytes ?? 0);
  const neededBytes = most([peakBytes, ...kminsBytes.filter((bytes) => bytes <= Math.max(peakBytes, LEAST_FULL_BYTES))]);
  // A level far above the traffic would flatten the curve, so it is only named.
  const limitBytes = 1.06 * most(levelsBytes.filter((bytes) => bytes <= 4 * neededBytes)) || 1000;
  for (const [cell, run] of cellsFor(holder, view)) {
    const queue = run.queues[position];
    const chart = timeChart(cell, view, run, { height: 150 });
    const y = valueAxis(chart, limitBytes, showBytes);
    const line = polyline(queue.depth_bytes.map((bytes, n) => [chart.xs[n], y(bytes)]));
    svg(chart.plot, "path", { class: "area", d: `${line}V${chart.bottom}H${chart.left}z` });
    svg(chart.plot, "path", { class: "line", d: line });
    drawLevels(chart, levelsOf(run, queue), y, limitBytes);
    const centre = { class: "middle strong haloed", x: (chart.left + chart.right) / 2, y: chart.top + 30 };
    if (!queue.peak_bytes) svg(chart.root, "text", centre, "This queue held nothing in this run");
  }
}

function drawQueues(view) {
  const { data, runs } = view;
  const positions = [...runs[0].queues.keys()].filter((n) => runs[0].queues[n].depth_bytes);
  if (!positions.length) return void html(openSection("queues"), "p", { class: "empty" }, "No switch queue held a packet.");
  const has = (key) => runs.some((run) => run.queues.some((queue) => queue[key]));
  const body = openSection("queues", [
    ["depth, sampled", "line", "M0 7h22"],
    ["true peak", "level peak", "M0 7h22"],
    has("kmax_bytes") && ["ECN thresholds", "level", "M0 7h22"],
    has("xoff_seen_bytes") && ["XOFF, seen", "level xoff", "M0 7h22"],
    has("xoff_computed_bytes") && ["XOFF, computed", "level computed", "M0 7h22"],
  ]);
  const labels = positions.map((n) => queueName(data, runs[0].queues[n]));
  const peaksBytes = positions.map((n) => most(runs.map((run) => run.queues[n].peak_bytes)));
  const second = peaksBytes.findIndex((bytes, n) => n && bytes > Math.max(peaksBytes[0], LEAST_FULL_BYTES) / 20);
  rowsFor(body, second > 0 ? ["", ""] : [""]).forEach((row, n) => {
    picker(row, `queue ${n + 1}`, labels, n && second, (holder, chosen) => drawQueue(holder, view, positions[chosen]));
  });
  note(
    body,
    `Choose from ${count(labels.length, "switch queue")}, those that dropped or caused pauses first.`,
    `Depth is sampled up to ${most(runs.map((run) => run.times_us.length))} times, so the curve can miss the true peak.`,
    has("xoff_seen_bytes") && "“First seen” is the queue's depth when it first paused a sender.",
    has("xoff_computed_bytes") && "“Computed” is where one sender alone would be paused; XOFF goes by ingress port, so several can fill a queue further. ↑ is off the scale.",
  );
}
