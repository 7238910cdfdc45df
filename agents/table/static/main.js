import { ask, byId, onKey, say } from "./dom.js";
import { startPlay } from "./play.js";
import { startReplay } from "./replay.js";

// On a small screen the score sheet covers the table when asked for.
function showScores(shown = !document.body.classList.contains("scores")) {
  document.body.classList.toggle("scores", shown);
  byId("scores-button").setAttribute("aria-expanded", shown);
}

byId("scores-button").addEventListener("click", () => showScores());
onKey((key) => {
  if (key === "s") showScores();
  if (key === "Escape") showScores(false);
});

try {
  const table = await ask("table");
  document.body.classList.add(table.mode);
  (table.mode === "play" ? startPlay : startReplay)(table);
} catch (error) {
  say(`Sorry, ${error.message}.`, "error");
}
