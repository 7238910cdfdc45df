// Draws one scene. What is legal and who won come from the server: no rule is decided here.

import { SUIT_NAMES, arranged, asPlayed, cardChip, cardFace, suitIcon } from "./cards.js";
import { byId, element, labelled, nameTag } from "./dom.js";
import { seating } from "./seating.js";
import { drawSheet } from "./sheet.js";

const NARROWEST_CARD_STEP = 30; // pixels: enough for a finger
const NARROW = 690; // pixels: in a table below this, the seats are laid out as for a phone

let refit = () => {};
window.addEventListener("resize", () => refit());

function put(node, [x, y]) {
  node.style.setProperty("--x", `${x}%`);
  node.style.setProperty("--y", `${y}%`);
  return node;
}

export function drawScene(facts, scene, { animate = false } = {}) {
  byId("heading").textContent = scene.heading;
  byId("trick").className = "";
  drawTrump(scene);
  drawTally(scene);
  drawHand(scene);
  drawSheet(facts, scene);
  fit(facts, scene, animate);
  refit = () => fit(facts, scene, false);
}

// All that depends on the window's size. It replaces no button, so a hint and the selection stay.
function fit(facts, scene, animate) {
  const players = facts.names.length;
  const narrow = byId("table").clientWidth < NARROW;
  const places = seating(players, narrow);
  const open = facts.mode === "replay";
  const fitsAtSeats = !narrow && scene.handSize <= (players > 10 ? 0 : players > 4 ? 6 : 13);
  const looks = { crowded: players > 4, narrow, open: open && fitsAtSeats };
  byId("table").className = Object.keys(looks).filter((look) => looks[look]).join(" ");
  byId("seats").replaceChildren(
    ...places.map((place, seat) => drawSeat(facts, scene, seat, place, fitsAtSeats)),
  );
  drawTrick(facts, scene, places, animate);
  const listed = open && !fitsAtSeats;
  byId("hand").hidden = listed;
  byId("all-hands").hidden = !listed;
  byId("all-hands").replaceChildren(...(listed ? listHands(facts, scene) : []));
  byId("all-hands").children[scene.mover]?.scrollIntoView({ block: "nearest" });
  // The number of rows follows the deal, so that the table keeps its size through a round.
  const fitting = Math.floor((byId("hand").clientWidth - 40) / NARROWEST_CARD_STEP);
  const rows = Math.ceil(scene.handSize / Math.max(fitting, 1));
  byId("hand").classList.toggle("stacked", rows > 1);
  byId("hand").style.setProperty("--rows", rows);
  byId("hand").style.setProperty("--columns", Math.ceil(scene.seats[0].held / rows) || 1);
}

// A seat's cards in order, each made by `draw`. In a replay, the adviser's choice is marked.
function cardsOf(scene, seat, draw) {
  return arranged(scene.seats[seat].hand).map((card) => {
    const node = draw(card);
    node.classList.toggle("advised", seat === scene.mover && card === scene.difference?.move);
    return node;
  });
}

const openHand = (scene, seat) => element("div", "chips", ...cardsOf(scene, seat, cardChip));

function listHands(facts, scene) {
  return facts.names.map((name, seat) =>
    element("div", seat === scene.mover ? "listed acting" : "listed", nameTag(name), openHand(scene, seat)));
}

function drawSeat(facts, scene, seat, place, showHand) {
  const { bid, sealed, tricks, score, held, hand } = scene.seats[seat];
  const playing = scene.phase === "play" || scene.phase === "over";
  const standing = !playing ? "" : tricks === bid ? "made" : tricks > bid ? "bust" : "short";
  const count = bid === null ? (sealed ? "bid ?" : "–") : playing ? `${tricks} of ${bid}` : `bid ${bid}`;
  const plate = element(
    "div", "plate",
    nameTag(facts.names[seat]),
    element("span", `count ${standing} ${bid === null ? "waiting" : ""}`, count),
    element("span", "score", `${score}`, element("small", "", Math.abs(score) === 1 ? " pt" : " pts")),
    seat === scene.dealer && badge("dealer", "D", "Dealer"),
    seat === scene.declarer && badge("declarer", "★", "Highest bidder"),
  );
  plate.title = facts.names[seat];
  const backs = Array.from({ length: hand ? 0 : held }, () => element("i"));
  const cards = hand ? showHand && openHand(scene, seat) : element("div", "backs", ...backs);
  const node = element("div", `seat ${place.edge}`, plate, seat > 0 && cards);
  // A replay is about the move that has just been made, and a game about the next one.
  const [actor, doing] = facts.mode === "replay" ? [scene.mover, "just moved"] : [scene.turn, "to move"];
  node.classList.toggle("acting", seat === actor);
  labelled(node, "group", `${facts.names[seat]}${seat === actor ? `, ${doing}` : ""}`);
  return put(node, place.seat);
}

function badge(className, sign, meaning) {
  const node = element("span", `badge ${className}`, sign);
  node.title = meaning;
  return labelled(node, "img", meaning);
}

function drawTrick(facts, scene, places, animate) {
  const winner = scene.trickOver ? scene.lastTrick.winner : null;
  const cards = scene.trick.map(([seat, card], order) => {
    const face = asPlayed(cardFace(card), card, facts.names[seat], scene.cancelled.includes(card));
    const node = put(element("div", "played", face), places[seat].card);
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
  const hidden = seats.some(({ bid, sealed }) => sealed && bid === null);
  const total = hidden ? "?" : seats.reduce((sum, { bid }) => sum + (bid ?? 0), 0);
  byId("tally").replaceChildren(
    element("p", "", element("small", "", "Bids"), `${total} for ${handSize}`),
    carried ? element("p", "carried", element("small", "", "Carried"), `${carried}`) : "",
  );
}

function drawHand(scene) {
  byId("hand").replaceChildren(...cardsOf(scene, 0, (card) => {
    const slot = element("button", "slot", cardFace(card));
    slot.dataset.move = card;
    slot.disabled = true;
    return slot;
  }));
}

// With no title, the panel is put away.
export function showPanel(className, title, ...children) {
  const panel = labelled(byId("panel"), "group", title ?? "");
  panel.className = className;
  panel.replaceChildren(...(title ? [element("h2", "", title), ...children] : []));
  panel.hidden = !title;
}
