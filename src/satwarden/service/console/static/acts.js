// Sends a form with `data-send="METHOD /path"` to the API as JSON. A path with {incident} goes once for each one meant.
import { currentRow, focusRow, rowAfter } from "./keys.js";

const TOAST_MS = 6000;
const meant = new WeakMap(); // by dialog: the incidents as they were when it opened
let fading;

function toast(text, tone) {
  const element = document.getElementById("toast");
  Object.assign(element, { textContent: text, className: tone });
  clearTimeout(fading);
  fading = setTimeout(() => (element.textContent = ""), tone === "good" ? TOAST_MS : 3 * TOAST_MS);
}

// The one that the control belongs to; else those ticked; else the one in focus.
function incidentsFor(control) {
  const ticked = [...document.querySelectorAll("[data-incident]:has(td :checked)")];
  const own = control.closest("[data-incident]");
  const holders = own ? [own] : ticked.length ? ticked : [currentRow()].filter((row) => row?.dataset.incident);
  if (!holders.length) toast("Tick an incident first, or move to one with j and k.", "warning");
  return holders;
}

const needsIncident = (form) => form?.dataset.send?.includes("{incident}");

export function open(control) {
  const dialog = document.getElementById(control.dataset.opens);
  const form = dialog.querySelector("form");
  if (needsIncident(form)) {
    const holders = incidentsFor(control);
    if (!holders.length) return;
    meant.set(form, holders);
    dialog.querySelector(".meant").textContent = nameOf(holders);
  }
  form?.reset();
  dialog.querySelectorAll(".refusal, output").forEach((each) => (each.textContent = ""));
  dialog.showModal();
}

const nameOf = (holders) => (holders.length > 1 ? `${holders.length} incidents` : holders[0]?.dataset.incident);

// Empty fields are left out. The field "*" holds several as JSON.
function bodyOf(form) {
  const { "*": several = "{}", ...fields } = Object.fromEntries([...new FormData(form)].filter(([, value]) => value));
  return JSON.stringify({ ...fields, ...JSON.parse(several) });
}

async function request(form, incident) {
  const [method, path] = form.dataset.send.replace("{incident}", encodeURIComponent(incident)).split(" ");
  const headers = { "Content-Type": "application/json", "X-Satwarden": "1" };
  const response = await fetch(path, { method, headers, body: method === "DELETE" ? null : bodyOf(form) }).catch(() => {
    throw new Error("The service did not answer, so this may or may not have been done. Check before you repeat it.");
  });
  if (response.ok) return response;
  throw new Error((await response.json().catch(() => ({ detail: `The service answered ${response.status}.` }))).detail);
}

async function download(response, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(await response.blob()) });
  Object.assign(link, { download: name }).click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function show(output, answer, field) {
  const outcome = { true: "\u2713 Verified. ", false: "\u2715 NOT VERIFIED. " }[answer.verified] ?? "";
  Object.assign(output, { textContent: outcome + answer[field], className: answer.verified === false ? "critical" : "good" });
}

// One that is refused stays ticked, and does not hold up the rest.
async function requestEach(form, holders) {
  const refusals = [];
  for (const holder of holders) {
    const untick = () => holder.querySelectorAll("td :checked").forEach((box) => (box.checked = false));
    await request(form, holder.dataset.incident).then(untick, (error) => refusals.push(error.message));
  }
  const tally = holders.length > 1 ? `${refusals.length} of ${holders.length} were refused. ` : "";
  if (refusals.length) throw new Error(tally + refusals[0]);
}

async function carryOut(form, holders) {
  const { done, then, saves, shows } = form.dataset;
  const response = await (needsIncident(form) ? requestEach(form, holders) : request(form));
  if (then) return location.assign(then);
  if (shows) return show(form.querySelector("output"), await response.json(), shows);
  if (saves) await download(response, saves);
  form.reset();
  form.closest("dialog")?.close();
  toast(`\u2713 ${done}${holders.length ? `: ${nameOf(holders)}` : ""}.`, "good");
}

export async function submit(event) {
  const form = event.target;
  if (!form.dataset.send) return;
  event.preventDefault();
  const holders = needsIncident(form) ? (meant.get(form) ?? incidentsFor(form)) : [];
  if (form.isBusy || (needsIncident(form) && !holders.length)) return;
  const [refusal, following] = [form.querySelector(".refusal"), holders.length === 1 && rowAfter(holders[0])];
  form.querySelectorAll(".refusal, output").forEach((each) => (each.textContent = ""));
  form.isBusy = true;
  document.body.classList.add("busy");
  try {
    await carryOut(form, holders);
    if (following && currentRow() === holders[0] && "advances" in form.dataset) focusRow(following);
  } catch (error) {
    form.querySelectorAll("[type=password]").forEach((field) => (field.value = ""));
    refusal ? (refusal.textContent = error.message) : toast(`\u2715 ${error.message}`, "critical");
  } finally {
    form.isBusy = false;
    document.body.classList.remove("busy");
    document.dispatchEvent(new Event("acted"));
  }
}
