// Unpacks the data, draws the runs that are ticked, and keeps every picture at the slider's time.

const PLAY_MS = 14000;

async function unpacked(text) {
  const bytes = Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

const data = await unpacked(document.getElementById("data").textContent);
for (const run of data.runs) run.paused = run.queues.filter((queue) => queue.paused_permille);
const [slider, now, play] = ["slider", "now", "play"].map((id) => document.getElementById(id));
const ticks = [...document.querySelectorAll("#sides input")];
let view, timeUs, frame, drawnWidth;
let followers = [];
let hasMoved = false;

function moveTo(newUs) {
  timeUs = Math.min(newUs, view.scale.timeUs(1));
  slider.value = view.scale.share(timeUs) * slider.max;
  now.textContent = showUs(timeUs, view.scale.digits(timeUs));
  slider.setAttribute("aria-valuetext", now.textContent);
  followers = followers.filter(([element]) => element.isConnected);
  for (const [, paint] of followers) paint(timeUs);
}

function stop() {
  cancelAnimationFrame(frame);
  frame = undefined;
  play.textContent = "Play";
}

function seek(newUs) {
  stop();
  hasMoved = true;
  moveTo(newUs);
}

function start() {
  // The page opens in the thick of it, so the first press plays from the start.
  const from = hasMoved && Number(slider.value) < Number(slider.max) ? slider.value / slider.max : 0;
  const beganMs = performance.now();
  const step = () => {
    const share = from + (performance.now() - beganMs) / PLAY_MS;
    moveTo(view.scale.timeUs(share));
    if (share < 1) frame = requestAnimationFrame(step);
    else stop();
  };
  hasMoved = true;
  play.textContent = "Stop";
  step();
}

function follow(element, paint) {
  followers.push([element, paint]);
  paint(timeUs);
}

function draw() {
  const isShown = (number) => ticks[number]?.checked ?? true;
  const runs = data.runs.filter((_, number) => isShown(number));
  for (const cell of document.querySelectorAll("[data-run]")) cell.hidden = !isShown(cell.dataset.run);
  for (const tick of ticks) tick.disabled = tick.checked && runs.length === 1;
  document.body.classList.toggle("lone", runs.length === 1);
  view = { data, runs, scale: timeScale(runs), follow, seek };
  followers = [];
  moveTo(timeUs ?? tellingMomentUs(runs));
  const top = scrollY; // emptying the sections shortens the page for a moment
  for (const section of [drawRuler, drawFabric, drawQueues, drawFlows, drawPauses, drawRanks]) section(view);
  scrollTo(0, top);
  drawnWidth = document.body.clientWidth;
}

slider.addEventListener("input", () => seek(view.scale.timeUs(slider.value / slider.max)));
play.addEventListener("click", () => (frame ? stop() : start()));
for (const tick of ticks) tick.addEventListener("change", draw);
addEventListener("resize", () => document.body.clientWidth !== drawnWidth && draw());
draw();
document.body.dataset.drawn = "yes";
