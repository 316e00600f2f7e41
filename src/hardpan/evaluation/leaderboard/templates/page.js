"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const tabs = all('[role="tab"]');
const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));
const player = document.getElementById("player");
const video = player.querySelector("video");
const chosen = new Map();

function showTab(shown) {
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab === shown);
    tab.tabIndex = tab === shown ? 0 : -1;
    panelOf(tab).hidden = tab !== shown;
  }
}

function chooseTab(tab) {
  showTab(tab);
  tab.focus();
  // The prefix keeps the browser from scrolling to the panel of that name.
  history.replaceState(null, "", `#tab=${panelOf(tab).id}`);
}

function showAddressedTab() {
  showTab(tabs.find((tab) => location.hash === `#tab=${panelOf(tab).id}`) ?? tabs[0]);
}

// Rows move only within their case, and what was not measured stays last in both directions.
function sortBy(button) {
  const heading = button.closest("th");
  const table = heading.closest("table");
  const reversed = { ascending: "descending", descending: "ascending" }[heading.getAttribute("aria-sort")];
  const order = reversed ?? button.dataset.first;
  const sign = order === "ascending" ? 1 : -1;
  const isText = heading.classList.contains("text");
  for (const other of all("[aria-sort]", table)) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", order);
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (isText) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    return ("v" in b.dataset) - ("v" in a.dataset) || sign * (a.dataset.v - b.dataset.v) || 0;
  };
  for (const body of table.tBodies) body.append(...all("tr[data-policy]", body).sort(compare));
}

function togglePolicy(button) {
  if (!chosen.delete(button.dataset.key)) chosen.set(button.dataset.key, button.textContent);
  applyFilter();
}

function applyFilter() {
  const filtered = chosen.size > 0;
  document.body.classList.toggle("filtered", filtered);
  for (const item of all("[data-policy]")) item.toggleAttribute("hidden", filtered && !chosen.has(item.dataset.policy));
  for (const button of all(".policy")) button.setAttribute("aria-pressed", chosen.has(button.dataset.key));
  for (const group of all("tbody, .scroll, .terrain, article")) {
    group.hidden = filtered && !group.querySelector("[data-policy]:not([hidden])");
  }
  const status = document.getElementById("filter");
  status.replaceChildren();
  if (filtered) {
    const clear = Object.assign(document.createElement("button"), { id: "clear", textContent: "Show all (Esc)" });
    status.append(`Showing only ${[...chosen.values()].join(", ")}`, clear);
  }
}

function clearFilter() {
  if (document.activeElement.id === "clear") document.querySelector('[aria-selected="true"]').focus();
  chosen.clear();
  applyFilter();
}

function play(link) {
  const sources = link.dataset.sources.trim().split(" ");
  video.replaceChildren(...sources.map((src) => Object.assign(document.createElement("source"), { src })));
  document.getElementById("playing").textContent = link.title;
  player.showModal();
  video.autoplay = true;
  video.load();
}

function toggleTheme() {
  const root = document.documentElement;
  const now = root.dataset.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  root.dataset.theme = now === "dark" ? "light" : "dark";
}

const onClick = {
  '[role="tab"]': chooseTab,
  "thead button": sortBy,
  ".policy": togglePolicy,
  "#clear": clearFilter,
  ".clip": play,
  "#theme": toggleTheme,
};

document.addEventListener("click", (event) => {
  if (event.ctrlKey || event.metaKey) return;
  for (const [selector, act] of Object.entries(onClick)) {
    const target = event.target.closest(selector);
    if (target) {
      event.preventDefault();
      return act(target);
    }
  }
});

document.addEventListener("change", (event) => {
  event.target.closest("[data-view]").dataset.view = event.target.value;
});

document.addEventListener("keydown", (event) => {
  const place = tabs.indexOf(event.target);
  const next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: -1 }[event.key];
  if (place >= 0 && next !== undefined) {
    event.preventDefault();
    chooseTab(tabs.at(next % tabs.length));
  } else if (event.key === "Escape" && !player.open) {
    clearFilter();
  }
});

player.addEventListener("close", () => video.pause());
window.addEventListener("hashchange", showAddressedTab);
showAddressedTab();
