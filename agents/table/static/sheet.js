// The score sheet, the last trick, and the results of a round.

import { asPlayed, cardChip } from "./cards.js";
import { byId, element, nameTag } from "./dom.js";

let progress; // of the sheet as last drawn. Until it changes, the person may scroll at will.

const row = (className, tag, ...cells) =>
  element("tr", className, ...cells.map((cell) => element(tag, "", cell)));

const unseen = (text) => element("div", "unseen", text);

// Puts the current round at the foot of the view, under the latest totals.
export function scrollToLatest() {
  const current = byId("sheet").querySelector(".current");
  if (current) byId("sheet").scrollTop = current.offsetTop + current.offsetHeight - byId("sheet").clientHeight;
}
new ResizeObserver(scrollToLatest).observe(byId("side"));

export function drawSheet(facts, scene) {
  const finished = facts.sheet.slice(0, scene.round + (scene.phase === "over" ? 1 : 0));
  const rows = facts.handSizes.map((size, round) => {
    const past = finished[round];
    const cells = facts.names.map((_, seat) => (past ? result(past, seat) : element("td")));
    return element("tr", round === scene.round ? "current" : "", element("th", "", `${size}`), ...cells);
  });
  const head = row("", "th", unseen("Cards"), ...facts.names.map(nameTag));
  const sheet = element("table", "", element("thead", "", head), element("tbody", "", ...rows));
  sheet.classList.toggle("crowded", facts.names.length > 4);
  byId("side").style.setProperty("--players", facts.names.length);
  byId("sheet").replaceChildren(sheet);
  byId("download").hidden = facts.sheet.length === 0;
  drawLastTrick(facts, scene.lastTrick);
  if (progress !== `${scene.round} ${finished.length}`) scrollToLatest();
  progress = `${scene.round} ${finished.length}`;
}

function result({ bids, tricks, scores }, seat) {
  const className = bids[seat] === tricks[seat] ? "made" : "missed";
  const outcome = element("small", "", `${tricks[seat]}/${bids[seat]}`);
  return element("td", className, outcome, element("b", "", `${scores[seat]}`));
}

function drawLastTrick(facts, trick) {
  if (!trick) return byId("last-trick").replaceChildren("None yet this round.");
  const chips = trick.plays.map(([seat, card]) => {
    const chip = asPlayed(cardChip(card), card, facts.names[seat], trick.cancelled.includes(card));
    chip.classList.toggle("won", seat === trick.winner);
    return chip;
  });
  const taker = trick.winner === null ? "carried" : `to ${facts.names[trick.winner]}`;
  byId("last-trick").replaceChildren(element("div", "chips", ...chips), taker);
}

// The standings after the scene's round, best first.
export function standings(facts, scene) {
  const { bids, tricks, points, scores } = facts.sheet[scene.round];
  const seats = [...facts.names.keys()].sort((one, other) => scores[other] - scores[one]);
  const rows = seats.map((seat) => row(
    `${bids[seat] === tricks[seat] ? "made" : ""} ${seat === 0 ? "own" : ""}`, "td",
    nameTag(`${scene.leaders?.includes(seat) ? "★ " : ""}${facts.names[seat]}`), `${bids[seat]}`,
    `${tricks[seat]}`, `${points[seat] > 0 ? "+" : ""}${points[seat]}`, `${scores[seat]}`,
  ));
  const head = row("", "th", unseen("Player"), "Bid", "Took", "Points", "Total");
  const caption = scene.leaders && element("caption", "", "Bid, took and points are the last round's.");
  const list = element("div", "standings", element("table", "", caption, head, ...rows));
  list.tabIndex = 0; // it may scroll
  return list;
}
