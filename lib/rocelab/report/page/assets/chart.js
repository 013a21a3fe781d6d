// The frame that all charts over time share: axes, squeezed silences and the cursor.

const SHADES = 8;

function timeChart(cell, view, run, { height, left = 58, right = 128, top = 10, scale = view.scale }) {
  const width = Math.max(cell.clientWidth, left + right + 60);
  const [plotWidth, bottom] = [width - left - right, top + height];
  const root = svg(cell, "svg", { class: "chart", width, height: bottom + 22, role: "img" });
  const x = (timeUs) => left + scale.share(timeUs) * plotWidth;
  const [under, plot] = [svg(root, "g"), svg(root, "g")];
  for (const { from, to } of scale.squeezed) {
    svg(root, "path", { class: "squeezed", d: box(left + from * plotWidth, top, (to - from) * plotWidth, height) });
  }
  svg(root, "path", { class: "axis", d: `M${left} ${bottom + 0.5}h${plotWidth}` });
  for (const tick of timeTicks(scale, plotWidth)) {
    svg(root, "path", { class: "axis", d: `M${left + tick.x} ${bottom}v4` });
    svg(root, "text", { class: "middle", x: left + tick.x, y: bottom + 16 }, tick.label);
  }
  const cursor = svg(root, "path", { class: "cursor", d: `M0 ${top - 3}V${bottom}` });
  view.follow(root, (timeUs) => {
    cursor.setAttribute("transform", `translate(${x(timeUs)})`);
    cursor.toggleAttribute("hidden", !scale.covers(timeUs));
  });
  root.addEventListener("click", (event) => {
    view.seek(scale.timeUs(Math.max(0, (event.clientX - root.getBoundingClientRect().left - left) / plotWidth)));
  });
  return { root, under, plot, x, xs: run.times_us.map(x), left, right: left + plotWidth, top, bottom };
}

// Draws a value axis from 0 to `limit` between two heights, and returns its scale.
function valueAxis(chart, limit, label, top = chart.top, bottom = chart.bottom) {
  const y = (value) => bottom - ((bottom - top) * value) / limit;
  const step = roundStep((limit * 26) / (bottom - top));
  for (let n = 0; n * step <= limit; n++) {
    svg(chart.under, "path", { class: "grid", d: `M${chart.left} ${Math.round(y(n * step)) + 0.5}H${chart.right}` });
    svg(chart.under, "text", { class: "end", x: chart.left - 6, y: y(n * step) + 4 }, label(Number((n * step).toPrecision(6))));
  }
  return y;
}

// For values that hold from one sample to the next.
const stepPoints = (xs, ys) => ys.flatMap((y, n) => [[xs[n], y], [xs[n + 1], y]]);

// `rows` hold a share from 0 to 1 for each interval. One path for each shade keeps thousands of cells cheap.
function heatRows(chart, rows, top, rowPx, style) {
  const paths = Array(SHADES + 1).fill("");
  const heightPx = rowPx > 5 ? rowPx - 1 : rowPx;
  rows.forEach((shares, row) => {
    const shades = shares.map((share) => Math.min(SHADES, Math.ceil(share * SHADES)));
    for (let from = 0, to = 1; from < shades.length; to++) {
      if (shades[to] === shades[from]) continue;
      if (shades[from]) paths[shades[from]] += box(chart.xs[from], top + row * rowPx, chart.xs[to] - chart.xs[from], heightPx);
      from = to;
    }
  });
  paths.forEach((d, shade) => {
    if (d) svg(chart.plot, "path", { class: style, d, opacity: shade / SHADES, "shape-rendering": "crispEdges" });
  });
}

// The axis under the slider, which also says how long each squeezed silence is.
function drawRuler(view) {
  const holder = document.getElementById("ruler");
  holder.replaceChildren();
  const [left, width] = [8, holder.clientWidth - 16]; // the thumb's centre stops short of both ends
  const root = svg(holder, "svg", { width: holder.clientWidth, height: view.scale.squeezed.length ? 36 : 20 });
  const hatch = svg(root, "pattern", { id: "hatch", width: 6, height: 6, patternUnits: "userSpaceOnUse", patternTransform: "rotate(35)" });
  svg(hatch, "path", { d: "M1 0V6", stroke: "#56626f", opacity: 0.3 });
  const top = view.scale.squeezed.length ? 16 : 0;
  for (const { from, to, fromUs, toUs } of view.scale.squeezed) {
    svg(root, "path", { class: "squeezed", d: box(left + from * width, 0, (to - from) * width, top) });
    const length = showUs(toUs - fromUs, 3);
    const label = [`${length} quiet`, length].find((text) => textWidth(text, "600 11px") < (to - from) * width - 4);
    if (label) svg(root, "text", { class: "middle strong", x: left + ((from + to) / 2) * width, y: 12 }, label);
  }
  for (const tick of timeTicks(view.scale, width)) {
    svg(root, "path", { class: "axis", d: `M${left + tick.x} ${top}v4` });
    svg(root, "text", { class: "middle", x: left + tick.x, y: top + 15 }, tick.label);
  }
}
