// Keeps the page current, and says so plainly when it cannot.
import { drawAll } from "./figures.js";
import { morph } from "./morph.js";

const TICK_MS = 3000; // ages grow without any event
const HIDDEN_TICK_MS = 20_000;
const GAP_MS = 500; // the least between two refreshes, however many events come
const PATIENCE_MS = 15_000;
const STEADY_MS = 1000; // rows stay put for this long after the pointer moved over them, or a click could go astray

let [timer, due, asked, shown, pointed] = [0, Infinity, 0, 0, 0];

function schedule(delay) {
  if (Date.now() + delay >= due) return;
  clearTimeout(timer);
  due = Date.now() + delay;
  timer = setTimeout(tick, delay);
}

async function tick() {
  const began = Date.now();
  if (began - pointed > STEADY_MS || began - shown > 2 * TICK_MS) await refresh();
  due = Infinity;
  schedule(Math.max(document.hidden ? HIDDEN_TICK_MS : TICK_MS, 4 * (Date.now() - began)));
  if (changed > began || shown < began) schedule(Math.max(2 * GAP_MS, Date.now() - began));
}

export async function refresh() {
  const number = ++asked;
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.redirected) return location.assign(response.url);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (number === asked) show(fresh);
    document.body.classList.remove("lost");
  } catch {
    document.body.classList.add("lost");
  }
}

function show(fresh) {
  const [focused, page] = [document.activeElement, document.getElementById("page")];
  morph(page, fresh.getElementById("page"));
  if (document.activeElement !== focused && focused.isConnected) focused.focus({ preventScroll: true });
  document.title = fresh.title;
  shown = Date.now();
  drawAll();
  document.dispatchEvent(new Event("refreshed"));
}

let changed = 0;
function notice() {
  changed = Date.now();
  schedule(GAP_MS);
}

export function start() {
  new SharedWorker("/static/stream.js");
  new BroadcastChannel("changes").onmessage = notice;
  document.addEventListener("visibilitychange", notice);
  document.addEventListener("pointermove", ({ target }) => target.closest?.("[data-row]") && (pointed = Date.now()));
  schedule(TICK_MS);
  drawAll();
}
