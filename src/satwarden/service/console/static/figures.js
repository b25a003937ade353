// Keeps each plot drawn: from the figure inside it, or from its `data-source`, which is asked for more detail on zoom.
const REST_MS = 4000; // between two fetches of a plot whose data keeps coming
const records = new WeakMap();
let plotly;

// Megabytes of script, which pages with no plot never load.
const loadPlotly = () =>
  (plotly ??= new Promise((onload) =>
    document.head.append(Object.assign(document.createElement("script"), { src: "/static/plotly.js", onload })),
  ));

function recordOf(plot) {
  if (!records.has(plot)) records.set(plot, { text: plot.firstElementChild?.textContent, fetched: 0 });
  return records.get(plot);
}

export function feed(plot, fresh) {
  recordOf(plot).text = fresh.firstElementChild?.textContent;
  Object.assign(plot.dataset, fresh.dataset);
  plot.ariaLabel = fresh.ariaLabel;
}

export function drawAll() {
  document.querySelectorAll(".plot").forEach(update);
}

async function update(plot) {
  const record = recordOf(plot);
  if (record.busy || document.hidden || plot.matches(":active")) return;
  record.busy = true;
  try {
    const [text] = await Promise.all([plot.dataset.source ? fetched(plot, record) : record.text, loadPlotly()]);
    if (text !== record.drawn || plot.dataset.theme !== document.documentElement.dataset.theme) await draw(plot, text);
    delete plot.dataset.trouble;
  } catch (error) {
    plot.dataset.trouble = `This plot is not up to date. ${error.message}`;
  } finally {
    record.busy = false;
  }
}

async function fetched(plot, record) {
  const address = new URL(plot.dataset.source, location);
  const [from, to] = plots.zoom(plot)?.map((ms) => new Date(ms).toISOString()) ?? [];
  if (from) Object.entries({ first: from, last: to }).forEach((pair) => address.searchParams.set(...pair));
  const isDue = record.version !== plot.dataset.version && Date.now() - record.fetched > REST_MS;
  if (address.href === record.address && !isDue) return record.drawn;
  const version = plot.dataset.version;
  const response = await fetch(address);
  if (!response.ok) throw new Error((await response.json()).detail);
  Object.assign(record, { address: address.href, version, fetched: Date.now() });
  return response.text();
}

async function draw(plot, text) {
  const [record, drawing] = [recordOf(plot), JSON.parse(text)];
  const [isNew, axis] = [!record.drawn, drawing.figure.layout.xaxis];
  // A figure that was fetched for a zoom spans only that, and a reset must still return to the whole.
  if (record.address?.includes("first=")) axis.range = record.whole;
  else record.whole = axis.range;
  record.drawn = text;
  plot.style.height = `${drawing.figure.layout.height}px`;
  await plots.draw(plot, drawing);
  plot.dataset.theme = document.documentElement.dataset.theme;
  if (isNew) {
    plot.on("plotly_relayout", () => {
      clearTimeout(record.settling);
      record.settling = setTimeout(update, 250, plot);
    });
  }
}
