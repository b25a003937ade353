// The keyboard. A control answers to the keys in its `data-key`; j and k walk the elements marked `data-row`.
const CHORD_MS = 1500;
const FIELDS = "input:not([type=checkbox]), textarea, select";
const rows = () => [...document.querySelectorAll("[data-row]")];
let chordAt = -Infinity;

export const currentRow = () => document.activeElement.closest("[data-row]");
export const rowAfter = (row) => rows()[rows().indexOf(row) + 1];

export function focusRow(row) {
  if (!row?.isConnected) return;
  (row.matches("a, summary") ? row : row.querySelector("a")).focus({ preventScroll: true });
  row.scrollIntoView({ block: "nearest" });
}

function step(by) {
  const all = rows();
  focusRow(all[currentRow() ? all.indexOf(currentRow()) + by : 0]);
}

// Rows that are laid out as a grid also follow the arrows up and down.
function stepDown(by) {
  const left = currentRow().offsetLeft;
  const column = rows().filter((row) => row.offsetLeft === left);
  focusRow(column[column.indexOf(currentRow()) + by]);
}

const ANYWHERE = { j: () => step(1), k: () => step(-1) };
const ON_A_ROW = {
  ArrowRight: () => step(1),
  ArrowLeft: () => step(-1),
  ArrowDown: () => stepDown(1),
  ArrowUp: () => stepDown(-1),
  x: () => currentRow().querySelector("[type=checkbox]")?.click(),
};

function control(keys) {
  const found = [...document.querySelectorAll("[data-key]")].find((each) => each.dataset.key === keys);
  return found && (() => (found.matches(FIELDS) ? found.focus() : found.click()));
}

function whileTyping(event) {
  const { target, key } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey)) target.form?.requestSubmit();
  else if (key === "Escape" && !target.closest("dialog")) target.blur();
}

export function press(event) {
  if (event.target.matches(FIELDS)) return whileTyping(event);
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const [inChord, key] = [event.timeStamp - chordAt < CHORD_MS, event.key];
  chordAt = key === "g" && !inChord ? event.timeStamp : -Infinity;
  const move = inChord ? null : (ANYWHERE[key] ?? (currentRow() && ON_A_ROW[key]));
  // A key that is held down may walk a list, and must not act on every row of it.
  const action = move || (!event.repeat && control(inChord ? `g ${key}` : key));
  if (!action) return;
  event.preventDefault();
  action();
}
