// Runs before the first paint, so that a dark room never gets a flash of another theme.
document.documentElement.dataset.theme = localStorage.getItem("theme") ?? "dark";
