// A collective's timeline: when each rank's NIC sent, when it was stalled, and when it was done.

const MAX_COLLECTIVES = 4;
const MAX_RANK_ROWS = 128;
const LEAST_STALL_US = 20; // a shorter gap may only be the way there

const ratesGbps = (run, bytes) => bytes.map((each, n) => (each * 8) / spanUs(run, n) / 1000);

// For each interval, whether the NIC had data outstanding throughout and none arrived.
function stallsOf(run, lanes, bytes) {
  const waits = (sample) => lanes.some((lane) => lane.sending[sample]);
  const stalls = bytes.map((size, n) => Number(!size && waits(n) && waits(n + 1)));
  for (let from = 0, to = 1; from < stalls.length; to++) {
    if (stalls[to] === stalls[from]) continue;
    if (run.times_us[to] - run.times_us[from] < LEAST_STALL_US) stalls.fill(0, from, to);
    from = to;
  }
  return stalls;
}

// Ranks that share a NIC share a row.
function nicsOf(run, { name, ranks }) {
  const sent = groupedBy(lanesOf(run, name), (lane) => lane.src);
  return [...groupedBy(ranks.keys(), (rank) => ranks[rank])].map(([host, own]) => {
    const lanes = sent.get(host) ?? [];
    const bytes = run.times_us.slice(1).map((_, n) => sum(lanes.map((lane) => lane.bytes[n])));
    const doneUs = lanes.some((lane) => lane.end_us === null) ? Infinity : most(lanes.map((lane) => lane.end_us));
    return { host, rank: own[0], rates: ratesGbps(run, bytes), stalls: stallsOf(run, lanes, bytes), doneUs };
  });
}

function drawCollective(holder, view, workload) {
  const sides = view.runs.map((run) => nicsOf(run, workload));
  const perRow = Math.ceil(sides[0].length / MAX_RANK_ROWS);
  const hosts = new Set(workload.ranks);
  const lineGbps = most(view.data.ports.map(([node, , mbps]) => (hosts.has(view.data.fabric.nodes[node].name) ? mbps / 1000 : 0)));
  // The axis spans only the collective, which may be a small part of the run.
  const spansUs = view.runs.map((run) => [run, run.workloads.find((each) => each.name === workload.name)])
    .filter(([, own]) => own.start_us !== null)
    .map(([run, own]) => [own.start_us, own.time_us === null ? endUs(run) : own.start_us + own.time_us]);
  const [firstUs, lastUs] = [Math.min(...spansUs.map(([fromUs]) => fromUs)), most(spansUs.map(([, toUs]) => toUs))];
  if (lastUs <= firstUs) return void html(holder, "p", { class: "empty" }, "It never got under way.");
  const scale = timeScale(view.runs, firstUs, lastUs);
  cellsFor(holder, view).forEach(([cell, run], side) => {
    const nics = sides[side];
    const rows = [...groupedBy(nics.keys(), (n) => Math.floor(n / perRow)).values()].map((own) => own.map((n) => nics[n]));
    const rowPx = Math.max(2, Math.min(15, Math.floor(270 / rows.length)));
    const label = ([nic]) => (perRow > 1 ? `rank ${nic.rank}` : `rank ${nic.rank}, ${nic.host}`);
    const left = Math.min(170, most(rows.map((row) => textWidth(label(row)))) + 10);
    const chart = timeChart(cell, view, run, { height: rows.length * rowPx + 2, left, right: 24, scale });
    svg(chart.under, "path", { class: "blank", d: box(left, chart.top, chart.xs.at(-1) - left, rows.length * rowPx) });
    const across = (row, key, join) => row[0][key].map((_, n) => join(row.map((nic) => nic[key][n])));
    heatRows(chart, rows.map((row) => across(row, "rates", (rates) => sum(rates) / rates.length / lineGbps)), chart.top, rowPx, "sending");
    heatRows(chart, rows.map((row) => across(row, "stalls", most)), chart.top, rowPx, "stalled");
    const every = 2 ** Math.ceil(Math.log2(14 / rowPx));
    rows.forEach((row, n) => {
      const [y, doneUs] = [chart.top + n * rowPx, most(row.map((nic) => nic.doneUs))];
      if (n % every === 0) svg(chart.root, "text", { class: "end", x: left - 8, y: y + rowPx / 2 + 3.5 }, shortened(label(row), left - 9));
      if (doneUs && doneUs < Infinity) svg(chart.plot, "path", { class: "done", d: box(chart.x(doneUs) - 1, y, 2, rowPx) });
    });
    const senders = nics.filter((nic) => nic.doneUs).sort((a, b) => (a.doneUs > b.doneUs) - (a.doneUs < b.doneUs));
    const [first, last, stuck] = [senders[0], senders.at(-1), senders.filter((nic) => nic.doneUs === Infinity)];
    if (!last) note(cell, "Nothing crossed the fabric.");
    else if (stuck.length) note(cell, `${stuck.length} of ${count(senders.length, "NIC")} never finished sending.`);
    else note(cell, `The first NIC was done sending at ${showUs(first.doneUs)}; the last, ${last.host} (rank ${last.rank}), at ${showUs(last.doneUs)}.`);
  });
  note(
    holder,
    `The darkest blue is ${lineGbps} Gb/s. The axis spans this workload alone.`,
    hosts.size < workload.ranks.length && "Ranks that share a NIC share a row.",
    perRow > 1 && `A row is the mean of ${perRow} NICs; it is stalled if any is, and done when all are.`,
  );
}

function drawRanks(view) {
  const collectives = view.runs[0].workloads.filter((workload) => workload.ranks);
  document.getElementById("ranks").hidden = !collectives.length;
  const body = openSection("ranks", [
    ["sending, up to line rate", "sending"],
    ["stalled: data waits, none arrives", "stalled", box(0, 2, 22, 10)],
    ["nothing to send", "blank", box(0, 2, 22, 10)],
    ["last ACK", "done", box(10, 1, 2, 12)],
  ]);
  const shown = collectives.toSorted((a, b) => b.ranks.length - a.ranks.length).slice(0, MAX_COLLECTIVES);
  const titles = shown.map(({ name, kind, ranks }) => `${name}: ${kind}, ${count(ranks.length, "rank")}`);
  rowsFor(body, titles).forEach((row, n) => drawCollective(row, view, shown[n]));
  if (collectives.length > shown.length) note(body, `The ${shown.length} with most ranks, of ${collectives.length} collectives.`);
  if (view.runs.some((run) => run.lanes_left_out)) note(body, "Flows that are left out of this page are missing here too.");
}
