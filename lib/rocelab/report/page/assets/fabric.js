// The fabric's picture: the part that stands still. moment.js paints a moment onto it.

const LEAST_FULL_BYTES = 400e3; // or a packet or two would look like a full queue

const nodeOfPort = (data, port) => data.ports[port][0];
const portName = (data, port) => data.fabric.nodes[nodeOfPort(data, port)].name;

// A cable from one node to another, as a function from the share of its length to a point.
function curve(from, to, centre) {
  const [start, end] = [[from.x, from.y], [to.x, to.y]];
  if (!from.on_ring && from.y !== to.y) {
    const down = Math.sign(to.y - from.y);
    start[1] += (down * from.height) / 2;
    end[1] -= (down * to.height) / 2;
  }
  let bend = [(start[0] + end[0]) / 2, (start[1] + end[1]) / 2];
  if (from.group && to.group) {
    const apart = Math.hypot(to.x - from.x, to.y - from.y) / Math.hypot(from.x - centre[0], from.y - centre[1]);
    bend = bend.map((value, axis) => value + (centre[axis] - value) * Math.min(0.3, apart * (from.group === to.group ? 0.8 : 0.15)));
  } else if (!from.on_ring && from.y === to.y) bend[1] -= 60;
  else if (from.stack_step_px) bend = [from.x, end[1] + 16];
  else if (to.stack_step_px) bend = [to.x, start[1] + 16];
  const at = (t) => [0, 1].map((axis) => (1 - t) ** 2 * start[axis] + 2 * t * (1 - t) * bend[axis] + t ** 2 * end[axis]);
  const length = Math.hypot(end[0] - start[0], end[1] - start[1]);
  // On the ring a cable starts under its node, so this is how much of it is hidden.
  const [across, up] = [0, 1].map((axis) => 2 * Math.abs(at(0.1)[axis] - start[axis]));
  const hidden = from.on_ring ? Math.min(0.45, 0.1 * Math.min(from.width / across, from.height / up)) : 0;
  return { at, length, hidden, d: `M${start}Q${bend} ${end}` };
}

function sizeNodes(nodes, left, width) {
  const sized = nodes.map((node) => ({ ...node, x: left + node.x * width, room: node.room * width }));
  for (const tier of groupedBy(sized, (node) => `${node.is_host} ${node.on_ring || node.y} ${node.is_host ? !node.short : node.room}`).values()) {
    const font = tier[0].is_host ? "11px" : "600 11px";
    const fits = (key, spare) => tier.every((node) => node[key] && node.room > spare && textWidth(node[key], font) + spare <= node.room);
    const key = !tier[0].on_ring && fits("name", tier[0].is_host ? 5 : 16) ? "name" : fits("short", tier[0].is_host ? 3 : 4) ? "short" : null;
    for (const node of tier) {
      node.label = key && !(node.is_host && (node.on_ring || node.stack_step_px)) ? node[key] : "";
      if (node.is_host) {
        node.height = Math.max(2, Math.min(12, node.room * 0.72, (node.stack_step_px ?? 99) * 0.75));
        node.width = node.stack_step_px ? Math.max(1.5, Math.min(18, node.room * 0.7)) : node.height;
      } else {
        node.label ||= !node.short && node.room > 50 ? shortened(node.name, node.room - 22) : "";
        const wanted = Math.max(node.on_ring ? 24 : 64, textWidth(node.label, font) + 8);
        node.width = Math.max(2, Math.min(wanted, node.room - (node.on_ring ? 0 : Math.min(5, node.room / 5))));
        node.height = node.on_ring ? Math.min(24, node.width) : node.rail ? 34 : 24;
      }
    }
  }
  return sized;
}

const nodeBox = (node, margin = 0) => ({
  x: node.x - node.width / 2 - margin,
  y: node.y - node.height / 2 - margin,
  width: node.width + 2 * margin,
  height: node.height + 2 * margin,
});

// Returns the boxes of the labels, for callouts to keep clear of.
function drawGroups(layer, fabric, x) {
  const taken = [];
  const label = (text, left, y, style = "") => {
    const width = textWidth(text);
    svg(layer, "text", { class: style, x: left, y }, text);
    taken.push({ x: style ? left - width / 2 : left, y: y - 11, width, height: 14 });
  };
  const blocks = fabric.boxes.filter((each) => !each.is_server);
  for (const { label: text, left, right, top, bottom } of blocks) {
    const width = x(right) - x(left) - 4;
    const floor = Math.min(fabric.height_px - 4, bottom + 112);
    svg(layer, "rect", { class: "block", x: x(left) + 2, y: top - 26, width, height: floor - top + 26, rx: 8 });
    label(shortened(text, width - 6), x((left + right) / 2), floor - 6, "middle strong");
  }
  for (const { label: text, left, right, top } of fabric.boxes.filter((each) => each.is_server)) {
    const width = x(right) - x(left) + 2;
    svg(layer, "rect", { class: "server", x: x(left) - 1, y: top - 12, width, height: 40, rx: 4 });
    const fitting = [text, text.replace("server", "s")].find((each) => textWidth(each) < width + 4);
    if (fitting) label(fitting, x((left + right) / 2), top + 41, "middle");
  }
  for (const { group, outline, label_at: [at, y] } of fabric.arcs) {
    svg(layer, "path", { class: "block", d: `${polyline(outline.map(([share, height]) => [x(share), height]))}z` });
    const text = fabric.arcs.length > 12 ? `g${group}` : `group ${group}`;
    const turn = Math.atan2(y - fabric.ring_centre[1], x(at) - x(fabric.ring_centre[0]));
    const outward = [Math.cos(turn) * (textWidth(text) / 2 + 5), Math.sin(turn) * 10];
    if (group % Math.ceil(fabric.arcs.length / 48) === 0) label(text, x(at) + outward[0], y + outward[1] + 4, "middle");
  }
  return taken;
}

function drawNames(layer, nodes) {
  const taken = [];
  for (const node of nodes) {
    const y = node.y + (node.is_host ? 22 : node.rail ? -2 : 4);
    if (node.label) {
      svg(layer, "text", { class: node.is_host ? "middle haloed" : "middle strong", x: node.x, y }, node.label);
      const width = textWidth(node.label);
      taken.push({ x: node.x - width / 2, y: y - 11, width, height: 14 });
    } else if (node.is_host && !node.short && !node.on_ring && !node.stack_step_px && node.room >= 11) {
      const below = node.y + 12;
      svg(layer, "text", { class: "end", transform: `translate(${node.x + 4} ${below}) rotate(-90)` }, shortened(node.name, 80));
      taken.push({ x: node.x - 7, y: below, width: 14, height: 80 });
    }
    const rail = node.rail && [`rail ${node.rail}`, `r${node.rail}`].find((text) => textWidth(text) + 3 < node.width);
    if (rail) svg(layer, "text", { class: "middle", x: node.x, y: node.y + 11 }, rail);
  }
  return taken;
}

// A ring in a narrow column gets lower too, to stay round.
function flattened(fabric, factor) {
  const lower = ([x, y]) => [x, y * factor];
  return {
    ...fabric,
    height_px: fabric.height_px * factor,
    ring_centre: lower(fabric.ring_centre),
    nodes: fabric.nodes.map((node) => (node.on_ring ? { ...node, y: node.y * factor } : node)),
    arcs: fabric.arcs.map((arc) => ({ ...arc, outline: arc.outline.map(lower), label_at: lower(arc.label_at) })),
  };
}

function drawPicture(cell, data) {
  const width = Math.max(240, Math.min(cell.clientWidth, data.fabric.max_width_px));
  const isRing = Boolean(data.fabric.ring_centre);
  const fabric = isRing ? flattened(data.fabric, Math.max(0.7, width / data.fabric.max_width_px)) : data.fabric;
  const [left, right] = isRing ? [26, 26] : [44, 0];
  const x = (share) => left + share * (width - left - right);
  const nodes = sizeNodes(fabric.nodes, left, width - left - right);
  const centre = isRing && [x(fabric.ring_centre[0]), fabric.ring_centre[1]];
  const zoom = Math.max(1, Math.min(cell.clientWidth / width, isRing ? 1.15 : 1.3)); // a small fabric, for a projector
  const size = { width: width * zoom, height: fabric.height_px * zoom, viewBox: `0 0 ${width} ${fabric.height_px}` };
  const root = svg(cell, "svg", { class: "picture", role: "img", ...size });
  const [ground, links, bodies, fills, names, marks] = ["", "", "", "", "names", ""].map((style) => svg(root, "g", { class: style }));

  const taken = drawGroups(ground, fabric, x);
  for (const [name, y] of centre ? [] : fabric.rows) {
    svg(ground, "text", { x: 0, y: y + 4 }, name);
    taken.push({ x: 0, y: y - 8, width: left, height: 16 });
  }
  const curves = new Map();
  const between = (from, to) => {
    const key = from * nodes.length + to;
    if (!curves.has(key)) curves.set(key, curve(nodes[from], nodes[to], centre));
    return curves.get(key);
  };
  const cable = (port) => between(nodeOfPort(data, port), nodeOfPort(data, port ^ 1));
  const cables = new Set();
  for (let port = 0; port < data.ports.length; port += 2) cables.add(cable(port).d);
  for (const each of cables.size < 200 ? curves.values() : []) {
    for (let t = 0.1; t < 1; t += 0.1) taken.push({ x: each.at(t)[0] - 2, y: each.at(t)[1] - 3, width: 4, height: 6 });
  }
  const weight = Math.max(0.3, Math.min(1, Math.sqrt(90 / cables.size)));
  svg(ground, "path", { class: "cable", d: [...cables].join(""), "stroke-width": 1.2 * weight });
  for (const node of nodes) {
    const shape = { ...nodeBox(node), rx: Math.min(node.is_host ? 2 : 4, node.width / 4) };
    svg(svg(bodies, "rect", { class: node.is_host ? "host" : "switch", ...shape }), "title", {}, node.name);
    if (!node.is_host) svg(names, "rect", { class: "outline", ...shape });
    taken.push(nodeBox(node, 2));
  }
  taken.push(...drawNames(names, nodes));
  const numbers = new Map(nodes.map((node, number) => [node.name, number]));
  return { nodes, numbers, between, cable, weight, taken, links, fills, marks, width, height: fabric.height_px };
}

function drawFabric(view) {
  const { data, runs } = view;
  const peaksBytes = runs.flatMap((run) => run.queues.map((queue) => (queue.depth_bytes ? queue.peak_bytes : 0)));
  const fullBytes = Math.max(LEAST_FULL_BYTES, most(peaksBytes));
  const any = (test) => runs.some(test);
  const pauses = any((run) => run.paused.length);
  const body = openSection("fabric", [
    [`queue depth, full at ${showBytes(fullBytes)}`, "sending", box(0, 4, 22, 6)],
    pauses && ["pause, towards the sender", "paused", "M0 5.5h13v-4l9 5.5l-9 5.5v-4h-13z"],
    pauses && ["root", "root", "M6 7a5 5 0 1 0 10 0a5 5 0 1 0 -10 0"],
    any((run) => run.victims.count) && ["victim's sender", "victim", diamond(11, 7, 6)],
    any((run) => run.victims.count) && ["its path", "victim-path", "M0 7h22"],
    any((run) => run.first_drops_us.length) && ["has dropped", "cross", cross(11, 7)],
    any((run) => run.faults.length) && ["fault", "broken", "M0 7h22"],
  ]);
  for (const [cell, run] of cellsFor(body, view)) {
    const picture = drawPicture(cell, data);
    const status = html(cell, "p", { class: "status" });
    view.follow(cell, (timeUs) => {
      status.textContent = paintMoment(picture, data, run, timeUs, fullBytes);
    });
  }
  const hasMoreVictims = any((run) => run.victims.count > run.victims.worst.length);
  const isStacked = data.fabric.nodes.some((node) => node.stack_step_px);
  note(
    body,
    "A bar along a cable is that port's deepest queue, and a switch fills with its deepest; parallel cables are drawn as one.",
    pauses && "Pauses are those between two samples, darker the more of that time they held.",
    any((run) => run.paused.length > CROWD_OF_PAUSES) && `When over ${CROWD_OF_PAUSES} queues are paused, all but the worst root's pauses are faded.`,
    any((run) => run.roots.length > MAX_MARKED_ROOTS) && `At most ${MAX_MARKED_ROOTS} roots are marked at once.`,
    data.fabric.ring_centre && "Routers go by their numbers, with their hosts outside them.",
    isStacked && `Hosts are stacked under their switch${data.fabric.nodes.some((node) => node.rail) ? ", a server to a row" : ""}.`,
    hasMoreVictims && "Every victim's sender is marked, but a path only for the worst flow of the two worst workloads.",
    data.queues_left_out && `The ${count(data.queues_left_out, "least busy queue")} are left out of this page.`,
    view.scale.squeezed.length && "Hatched stretches of time are squeezed: the fabric was idle or frozen for nearly all of each.",
  );
}
