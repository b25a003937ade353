// Makes the page interactive: its theme, its channel picker, and plots that are drawn as they come into view.
(() => {
  const root = document.documentElement;
  const holders = [...document.querySelectorAll(".plot")];
  const sources = new Map(holders.map((holder) => [holder, holder.firstElementChild]));

  async function loadPlotly() {
    const packed = new Blob([plots.bytes(document.getElementById("plotly").textContent)]);
    const script = document.createElement("script");
    script.textContent = await new Response(packed.stream().pipeThrough(new DecompressionStream("gzip"))).text();
    document.body.append(script);
  }

  // One plot at a time, with a pause between, so that the page answers while they are drawn.
  let queue = loadPlotly();
  function draw(holder) {
    watcher.unobserve(holder);
    queue = queue
      .then(() => new Promise((resume) => setTimeout(resume)))
      .then(() => plots.draw(holder, JSON.parse(sources.get(holder).textContent)))
      .then(() => (holder.dataset.theme = root.dataset.theme), reportError);
  }
  const watcher = new IntersectionObserver(
    (entries) => entries.filter((entry) => entry.isIntersecting).forEach((entry) => draw(entry.target)),
    { rootMargin: "600px" },
  );

  function setTheme(dark) {
    root.dataset.theme = dark ? "dark" : "light";
    holders.forEach((holder) => watcher.observe(holder));
  }
  const preference = matchMedia("(prefers-color-scheme: dark)");
  preference.onchange = () => setTheme(preference.matches);
  document.getElementById("theme").onclick = () => setTheme(root.dataset.theme !== "dark");
  setTheme(root.dataset.theme === "dark");

  // Printing cannot wait for the queue, and would show blanks for the plots not yet scrolled to.
  addEventListener("beforeprint", () => {
    const waiting = holders.filter((holder) => !holder.hidden && !holder.dataset.theme);
    waiting.forEach((holder) => plots.draw(holder, JSON.parse(sources.get(holder).textContent)));
  });

  document.getElementById("channel")?.addEventListener("change", ({ target }) => {
    const choices = [...document.getElementById("channel-plots").children];
    choices.forEach((holder, place) => (holder.hidden = place !== target.selectedIndex));
  });
})();
