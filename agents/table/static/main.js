import { apologise, byId, element } from "./dom.js";
import { download, insist, link } from "./link.js";
import { startPlay } from "./play.js";
import { guard, onKey } from "./presses.js";
import { startReplay } from "./replay.js";
import { scrollToLatest } from "./sheet.js";

let covered; // what had the focus when the score sheet opened

// On a small screen the score sheet covers the table when asked for.
function showScores(wanted = !byId("main").inert) {
  const shown = wanted && byId("scores-button").offsetWidth > 0;
  if (shown === byId("main").inert) return;
  if (shown) covered = document.activeElement;
  byId("main").inert = shown;
  byId("scores-button").setAttribute("aria-expanded", shown);
  if (shown) scrollToLatest();
  if (!document.activeElement.closest("nav")) (shown ? byId("sheet") : covered).focus();
  guard();
}

function showHelp() {
  const { guide = {}, notes = [] } = link.facts;
  byId("guide").replaceChildren(
    ...Object.entries(guide).flatMap(([title, text]) => [element("h3", "", title), element("p", "", text)]),
    ...notes.map((note) => element("p", "note", `Note: ${note}`)),
  );
  byId("help").showModal();
}

byId("scores-button").addEventListener("click", () => showScores());
byId("help-button").addEventListener("click", showHelp);
byId("download").addEventListener("click", download);
window.addEventListener("resize", () => showScores(byId("main").inert));
onKey((key) => {
  if (key === "s") showScores();
  if (key === "?") showHelp();
  if (key === "Escape") showScores(false);
  return key === "s";
}, { underSheet: true });

try {
  const table = await insist("table");
  document.body.classList.add(table.mode);
  (table.mode === "play" ? startPlay : startReplay)(table);
} catch (error) {
  apologise(error);
}
