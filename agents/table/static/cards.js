// Card faces, drawn as SVG on a 100 by 140 grid from the shapes in index.html.

import { element, labelled } from "./dom.js";

export const SUIT_NAMES = { C: "clubs", D: "diamonds", H: "hearts", S: "spades" };
const RANK_NAMES = { J: "jack", Q: "queen", K: "king", A: "ace" };
const ALTERNATING_COLOURS = "DCHS";

// For each number: the pips in each outer column, and the heights (0 to 1) of the middle ones.
const PIPS = {
  2: [0, [0, 1]], 3: [0, [0, 0.5, 1]], 4: [2, []], 5: [2, [0.5]], 6: [3, []], 7: [3, [0.25]],
  8: [3, [0.25, 0.75]], 9: [4, [0.5]], 10: [4, [0.17, 0.83]], 11: [4, [0.17, 0.5, 0.83]],
  12: [5, [0.12, 0.88]], 13: [5, [0.12, 0.5, 0.88]], 14: [5, [0.12, 0.38, 0.62, 0.88]],
  15: [6, [0.1, 0.5, 0.9]],
};

const parts = (card) => (card === "JK" ? ["JK", "star"] : [card.slice(0, -1), card.at(-1)]);

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const upsideDown = (node, x = 50, y = 70) => shape("g", { transform: `rotate(180 ${x} ${y})` }, node);

const pip = (suit, x, y, size) =>
  shape("use", { href: `#${suit}`, x: x - size / 2, y: y - size / 2, width: size, height: size });

function index(rank, suit, x, size) {
  const fit = rank.length > 1 ? { textLength: size * 0.95, lengthAdjust: "spacingAndGlyphs" } : {};
  const text = shape("text", { x, y: size + 1, "font-size": size, ...fit }, rank);
  return shape("g", {}, text, pip(suit, x, size * 1.55, size * 0.72));
}

function middle(rank, suit) {
  if (rank in PIPS) {
    const [outer, inner] = PIPS[rank];
    const heights = Array.from({ length: outer }, (_, row) => row / (outer - 1));
    const places = [...heights.flatMap((h) => [[35, h], [65, h]]), ...inner.map((h) => [50, h])];
    return places.map(([x, height]) => {
      const y = 28 + 84 * height;
      const mark = pip(suit, x, y, outer > 4 ? 15 : 19);
      return height > 0.5 ? upsideDown(mark, x, y) : mark;
    });
  }
  if (!"JQK".includes(rank)) return [pip(suit, 50, 70, 50)];
  const figure = () => shape("use", { href: `#${rank}` });
  const frame = shape("rect", { class: "frame", x: 25, y: 13, width: 50, height: 114, rx: 3 });
  return [frame, figure(), upsideDown(figure())];
}

function cardName(card) {
  const [rank, suit] = parts(card);
  return card === "JK" ? "joker" : `${RANK_NAMES[rank] ?? rank} of ${SUIT_NAMES[suit]}`;
}

export function suitIcon(suit) {
  return shape("svg", { class: `icon suit-${suit}`, viewBox: "0 0 100 100" }, pip(suit, 50, 50, 100));
}

// A large card has the full pattern. A small one shows a bigger index in its place: see cards.css.
export function cardFace(card) {
  const [rank, suit] = parts(card);
  const corner = () => index(rank, suit, 13, 21);
  const full = shape("g", { class: "full" }, ...middle(rank, suit), corner(), upsideDown(corner()));
  const plain = shape("g", { class: "plain" }, index(rank, suit, 23, 38), pip(suit, 68, 106, 48));
  const face = element("span", `card suit-${suit}`, shape("svg", { viewBox: "0 0 100 140" }, full, plain));
  return labelled(face, "img", cardName(card));
}

// A card at the size of a word, for open hands and the last trick.
export function cardChip(card) {
  const [rank, suit] = parts(card);
  const chip = element("span", `chip suit-${suit}`, rank, suitIcon(suit));
  chip.dataset.move = card;
  return labelled(chip, "img", cardName(card));
}

// Marks a card of a trick, and says whose it is.
export function asPlayed(face, card, player, cancelled) {
  face.classList.toggle("cancelled", cancelled);
  face.title = `${player}: ${cardName(card)}${cancelled ? ", cancelled" : ""}`;
  return labelled(face, "img", face.title);
}

export function arranged(hand) {
  const place = (card) => (card === "JK" ? 4 : ALTERNATING_COLOURS.indexOf(card.at(-1)));
  return [...hand].sort((one, other) => place(one) - place(other));
}
