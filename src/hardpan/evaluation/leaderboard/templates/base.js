"use strict";
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function showTheme(theme) {
  document.documentElement.dataset.theme = theme ?? "";
}

// A touch screen shows no title, so a press shows it too.
document.addEventListener("click", (event) => {
  const button = event.target.closest(".about");
  if (!button) return;
  const card = document.getElementById("explanation");
  card.querySelector("h2").textContent = button.dataset.about;
  card.querySelector("p").textContent = button.title;
  card.showPopover();
});

// A table that is too wide says so. One that fits gives up scrolling, which lets its headings stick to the page.
function markOverflow(frame) {
  const scroller = frame.querySelector(".scroll");
  const hidden = scroller.firstElementChild.offsetWidth - scroller.clientWidth;
  frame.classList.toggle("fits", hidden <= 1);
  frame.classList.toggle("more", hidden - scroller.scrollLeft > 1);
}
const resizing = new ResizeObserver((changes) => changes.forEach(({ target }) => markOverflow(target.closest(".table"))));
for (const scroller of all(".scroll")) {
  for (const part of [scroller, scroller.firstElementChild]) resizing.observe(part);
  scroller.addEventListener("scroll", () => markOverflow(scroller.parentElement));
}

