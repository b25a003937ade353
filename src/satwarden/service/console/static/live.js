// Keeps the page current, and says so plainly when it cannot.
import { drawAll } from "./figures.js";
import { morph } from "./morph.js";

const BEAT_MS = 500; // the least between two refreshes, however many events come
const TICK_MS = 3000; // the most, since ages grow without any event
const HIDDEN_TICK_MS = 20_000;
const PATIENCE_MS = 15_000;
const STEADY_MS = 1000; // rows stay put for this long after the pointer moved over them, or a click could go astray

let hasNews = false;
let [askedAt, pointedAt] = [Date.now(), 0];
let [asked, shown] = [0, 0]; // answers may come out of order

async function beat() {
  const began = Date.now();
  const isDue = hasNews || began - askedAt > (document.hidden ? HIDDEN_TICK_MS : TICK_MS);
  const isHeld = began - pointedAt < STEADY_MS && began - askedAt < 2 * TICK_MS;
  if (isDue && !isHeld) await refresh();
  // A service that answers slowly is asked less often.
  setTimeout(beat, Math.min(Math.max(BEAT_MS, Date.now() - began), TICK_MS));
}

export async function refresh() {
  const number = ++asked;
  [hasNews, askedAt] = [false, Date.now()];
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    if (response.redirected) return location.assign(response.url);
    const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
    if (number < shown) return;
    shown = number;
    show(fresh);
    document.body.classList.remove("lost");
  } catch {
    if (number >= shown) document.body.classList.add("lost");
  }
}

function show(fresh) {
  const focused = document.activeElement;
  morph(document.getElementById("page"), fresh.getElementById("page"));
  if (document.activeElement !== focused && focused.isConnected) focused.focus({ preventScroll: true });
  document.title = fresh.title;
  drawAll();
  document.dispatchEvent(new Event("refreshed"));
}

export function start() {
  const notice = () => (hasNews = true);
  new SharedWorker("/static/stream.js");
  new BroadcastChannel("changes").onmessage = notice;
  document.addEventListener("visibilitychange", notice);
  document.addEventListener("pointermove", ({ target }) => target.closest?.("[data-row]") && (pointedAt = Date.now()));
  drawAll();
  beat();
}
