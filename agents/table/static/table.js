// Draws one scene. What is legal and who won come from the server: no rule is decided here.

import { SUIT_NAMES, arranged, cardChip, cardFace, suitIcon } from "./cards.js";
import { byId, element } from "./dom.js";
import { seating } from "./seating.js";
import { drawSheet } from "./sheet.js";

const NARROWEST_CARD_STEP = 34; // pixels: enough for a finger
const NARROW = 720; // pixels: below this, the seats are laid out as for a phone

function put(node, [x, y]) {
  node.style.setProperty("--x", `${x}%`);
  node.style.setProperty("--y", `${y}%`);
  return node;
}

export function drawScene(facts, scene, { animate = false } = {}) {
  const players = facts.names.length;
  const narrow = byId("main").clientWidth < NARROW;
  const places = seating(players, narrow);
  const open = scene.seats[1].hand !== null;
  const fitsAtSeats = !narrow && scene.handSize <= (players > 10 ? 0 : players > 4 ? 6 : 13);
  byId("heading").textContent = scene.heading;
  const looks = { few: players <= 4, crowded: players > 5, narrow, open: open && fitsAtSeats };
  byId("table").className = Object.keys(looks).filter((look) => looks[look]).join(" ");
  byId("seats").replaceChildren(
    ...places.map((place, seat) => drawSeat(facts, scene, seat, place, fitsAtSeats)),
  );
  const listed = open && !fitsAtSeats;
  byId("hand").hidden = listed;
  byId("all-hands").hidden = !listed;
  byId("all-hands").replaceChildren(...(listed ? listHands(facts, scene) : []));
  drawTrick(scene, places, animate);
  drawTrump(scene);
  drawTally(scene);
  drawHand(scene);
  drawSheet(facts, scene);
}

function openHand(scene, seat) {
  const hand = element("div", "chips", ...arranged(scene.seats[seat].hand).map(cardChip));
  hand.dataset.seat = seat;
  return hand;
}

function listHands(facts, scene) {
  return facts.names.map((name, seat) =>
    element("div", "listed", element("span", "name", name), openHand(scene, seat)));
}

function drawSeat(facts, scene, seat, place, showHand) {
  const { bid, tricks, score, held, hand } = scene.seats[seat];
  const playing = scene.phase === "play" || scene.phase === "over";
  const standing = !playing ? "" : tricks === bid ? "made" : tricks > bid ? "bust" : "short";
  const count = bid === null ? "–" : playing ? `${tricks} of ${bid}` : `bid ${bid}`;
  const plate = element(
    "div", "plate",
    element("span", "name", facts.names[seat]),
    element("span", `count ${standing} ${bid === null ? "waiting" : ""}`, count),
    element("span", "score", `${score}`, element("small", "", " pts")),
    seat === scene.dealer && badge("dealer", "D", "Dealer"),
    seat === scene.declarer && badge("declarer", "★", "Highest bidder"),
  );
  plate.title = facts.names[seat];
  const backs = Array.from({ length: hand ? 0 : held }, () => element("i"));
  const cards = hand ? showHand && openHand(scene, seat) : element("div", "backs", ...backs);
  const node = element("div", `seat ${place.edge}`, plate, seat > 0 && cards);
  node.classList.toggle("acting", seat === scene.turn);
  return put(node, place.seat);
}

function badge(className, sign, meaning) {
  const node = element("span", `badge ${className}`, sign);
  node.title = meaning;
  return node;
}

function drawTrick(scene, places, animate) {
  const winner = scene.trickOver ? scene.lastTrick.winner : null;
  const cards = scene.trick.map(([seat, card], order) => {
    const node = put(element("div", "played", cardFace(card)), places[seat].card);
    const [fromX, fromY] = places[seat].seat;
    const [toX, toY] = winner === null ? [50, 50] : places[winner].seat;
    node.style.setProperty("--from", `${fromY}% auto auto ${fromX}%`);
    node.style.setProperty("--to", `${toY}% auto auto ${toX}%`);
    node.classList.toggle("arriving", animate && order === scene.trick.length - 1);
    node.classList.toggle("won", seat === winner);
    node.classList.toggle("lost", scene.trickOver && seat !== winner);
    if (order === 0) node.append(element("span", "tag", "led"));
    return node;
  });
  byId("trick").className = "";
  byId("trick").replaceChildren(...cards);
}

function drawTrump({ shown, trump, trumpWords }) {
  const sign = trump in SUIT_NAMES ? suitIcon(trump) : { none: "NT", inversion: "2>A" }[trump] ?? "?";
  byId("trump").replaceChildren(
    shown ? cardFace(shown) : element("span", "token", sign),
    element("p", "", element("small", "", "Trump"), trumpWords),
  );
}

function drawTally({ seats, handSize, carried }) {
  const total = seats.reduce((sum, { bid }) => sum + (bid ?? 0), 0);
  byId("tally").replaceChildren(
    element("p", "", element("small", "", "Bids"), `${total} for ${handSize}`),
    carried ? element("p", "carried", element("small", "", "Carried"), `${carried}`) : "",
  );
}

function drawHand(scene) {
  const slots = arranged(scene.seats[0].hand).map((card) => {
    const slot = element("button", "slot", cardFace(card));
    slot.dataset.move = card;
    slot.disabled = true;
    return slot;
  });
  // The number of rows follows the deal, so that the table keeps its size through a round.
  const fitting = Math.floor((byId("hand").clientWidth - 50) / NARROWEST_CARD_STEP);
  const rows = Math.ceil(scene.handSize / Math.max(fitting, 1));
  const perRow = Math.ceil(slots.length / rows);
  byId("hand").dataset.seat = 0;
  byId("hand").replaceChildren(
    ...Array.from({ length: rows }, (_, row) =>
      element("div", "row", ...slots.slice(row * perRow, (row + 1) * perRow))),
  );
}

export function showPanel(className, ...children) {
  const panel = byId("panel");
  panel.className = className;
  panel.replaceChildren(...children);
  panel.hidden = children.length === 0;
}
