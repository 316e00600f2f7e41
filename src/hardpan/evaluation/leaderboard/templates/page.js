const tabs = all('[role="tab"]');
const panelOf = (tab) => document.getElementById(tab.getAttribute("aria-controls"));
const player = document.getElementById("player");
const video = player.querySelector("video");
const missing = document.getElementById("missing");
const boxes = all("#filter input");
const writtenOrder = new Map(all("tbody").map((body) => [body, [...body.rows]]));

// The address holds all that the reader has chosen, so a reload or a shared link shows the same page.
const address = () => new URLSearchParams(location.hash.slice(1));

function choose(key, value) {
  const state = address();
  if (value) state.set(key, value);
  else state.delete(key);
  history.replaceState(null, "", `#${state}`);
  show();
}

function show() {
  const state = address();
  const shown = tabs.find((tab) => panelOf(tab).id === state.get("tab")) ?? tabs[0];
  for (const tab of tabs) {
    tab.setAttribute("aria-selected", tab === shown);
    tab.tabIndex = tab === shown ? 0 : -1;
    panelOf(tab).hidden = tab !== shown;
  }
  const panel = panelOf(shown);
  const views = all(".views input", panel);
  const view = views.find((input) => input.value === state.get(`columns.${panel.id}`)) ?? views[0];
  if (view) [view.checked, panel.dataset.view] = [true, view.value];
  for (const table of all("table", panel)) sort(table, state.get(`sort.${panel.id}`) ?? "");
  filter(panel, (state.get("policies") ?? "").split(" "));
  showTheme(state.get("theme"));
  for (const link of all(".report", panel)) link.search = state.has("theme") ? `theme=${state.get("theme")}` : "";
}

// `order` is a column's key, after a minus for descending. What was not measured stays last in both directions.
function sort(table, order) {
  const sign = order.startsWith("-") ? -1 : 1;
  const headings = all("thead th", table);
  const heading = headings.find((cell) => cell.dataset.column === order.replace(/^-/, ""));
  if (!heading && !table.querySelector("[aria-sort]")) return;
  for (const other of headings) other.removeAttribute("aria-sort");
  heading?.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = (first, second) => {
    const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
    if (heading.matches(".text")) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    return ("v" in b.dataset) - ("v" in a.dataset) || sign * (a.dataset.v - b.dataset.v) || 0;
  };
  const [body] = table.tBodies;
  const rows = heading ? writtenOrder.get(body).toSorted(compare) : writtenOrder.get(body);
  if (rows.some((row, place) => row !== body.rows[place])) body.append(...rows);
}

function filter(panel, keys) {
  for (const box of boxes) box.checked = keys.includes(box.value);
  const filtered = boxes.some((box) => box.checked);
  document.body.classList.toggle("filtered", filtered);
  for (const item of all("[data-policy]", panel)) item.toggleAttribute("hidden", filtered && !keys.includes(item.dataset.policy));
  for (const button of all("button.policy", panel)) button.setAttribute("aria-pressed", keys.includes(button.dataset.key));
  for (const group of all(".group, article", panel)) {
    group.hidden = filtered && !group.querySelector("[data-policy]:not([hidden])");
  }
}

function chooseTab(tab) {
  choose("tab", panelOf(tab).id);
  tab.focus();
}

function chooseOrder(button) {
  const heading = button.closest("th");
  const descending = heading.ariaSort ? heading.ariaSort === "ascending" : button.dataset.first === "descending";
  choose(`sort.${heading.closest("section").id}`, (descending ? "-" : "") + heading.dataset.column);
}

function choosePolicies(toggled) {
  const chosen = boxes.filter((box) => box.checked !== (box.value === toggled));
  choose("policies", chosen.map((box) => box.value).join(" "));
}

function clearFilter() {
  if (document.activeElement.id === "clear") boxes[0].focus();
  choose("policies", "");
}

function toggleTheme() {
  const now = address().get("theme") ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  choose("theme", now === "dark" ? "light" : "dark");
}

function play(link) {
  const sources = link.dataset.sources.split(" ").map((src) => Object.assign(document.createElement("source"), { src }));
  // The browser tries each in turn.
  sources.at(-1).onerror = video.onerror = () => {
    [video.hidden, missing.hidden] = [true, false];
    missing.querySelector("code").textContent = decodeURIComponent(link.getAttribute("href"));
  };
  [video.hidden, missing.hidden] = [false, true];
  document.getElementById("playing").textContent = link.title;
  video.replaceChildren(...sources);
  player.showModal();
  video.autoplay = true;
  video.load();
}

const onClick = {
  '[role="tab"]': chooseTab,
  "[data-first]": chooseOrder,
  "button.policy": (button) => choosePolicies(button.dataset.key),
  "#others": (button) => button.remove(),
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

document.addEventListener("change", ({ target }) => {
  if (target.type === "radio") choose(`columns.${target.name}`, target.value);
  else choosePolicies();
});

document.addEventListener("keydown", (event) => {
  const place = tabs.indexOf(event.target);
  const next = { ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: -1 }[event.key];
  if (place >= 0 && next !== undefined) {
    event.preventDefault();
    chooseTab(tabs.at(next % tabs.length));
  } else if (event.key === "Escape" && !document.querySelector("dialog[open], :popover-open")) {
    clearFilter();
  }
});

player.addEventListener("close", () => video.pause());
window.addEventListener("hashchange", show);
show();
