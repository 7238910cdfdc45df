// Keys, and the guard that keeps a second press from answering a new question.

import { byId } from "./dom.js";

const DOUBLE_PRESS = 500; // milliseconds
const ANSWERS = "#panel, #hand, #new-game form";

let guards = [];

// Call this whenever something new comes under the pointer or the focus.
export function guard() {
  guards = [...document.querySelectorAll(ANSWERS)]
    .map((node) => node.animate({ pointerEvents: ["none", "none"] }, DOUBLE_PRESS));
}

// Calls `handle(key)` for plain key presses outside dialogs. It returns true for its own keys.
export function onKey(handle, { underSheet = false } = {}) {
  document.addEventListener("keydown", (event) => {
    const elsewhere = event.target.closest("dialog") || (byId("main").inert && !underSheet);
    if (elsewhere || event.ctrlKey || event.metaKey || event.altKey) return;
    if (handle(event.key.length === 1 ? event.key.toLowerCase() : event.key)) event.preventDefault();
  });
}

document.addEventListener("keydown", (event) => {
  const answers = ["Enter", " "].includes(event.key) && event.target.closest(ANSWERS);
  const early = guards.some(({ playState }) => playState !== "finished");
  if (answers && (early || event.repeat)) event.preventDefault();
});
for (const dialog of document.querySelectorAll("dialog")) dialog.addEventListener("close", guard);
