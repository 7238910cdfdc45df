// Where each seat and its played card go, in percent of the table. Seat 0 is at the bottom.

// By the number of players: the seats on each side. The others sit along the top.
const SIDE_SEATS = {
  wide: { 2: 0, 3: 1, 4: 1, 5: 1, 6: 1, 7: 2, 8: 2, 9: 2, 10: 2, 11: 3, 12: 3 },
  narrow: { 2: 0, 3: 1, 4: 1, 5: 1, 6: 2, 7: 2, 8: 2, 9: 3, 10: 3, 11: 4, 12: 4 },
};

// `count` evenly spaced points, `step` apart around `centre`.
const spread = (count, centre, step) =>
  Array.from({ length: count }, (_, slot) => centre + (slot - (count - 1) / 2) * step);

export function seating(players, narrow) {
  const side = SIDE_SEATS[narrow ? "narrow" : "wide"][players];
  const top = players - 1 - 2 * side;
  const few = players <= 4;
  const heights = narrow
    ? spread(side, side > 2 ? 53 : 50, [0, 0, 22, 17, 13.5][side])
    : spread(side, side > 1 ? 52 : 50, [0, 0, 24, 19][side]);
  const reach = narrow ? 17 : few ? 14 : 27;
  const topCardHeight = few ? 35 : narrow ? 19 : 29;
  const topCards = spread(top, 50, narrow ? 17 : 9.5);
  const along = spread(top, 50, narrow ? 29 : top > 3 ? 17 : 26);
  const flank = (edge, sign) =>
    heights.map((y) => ({ edge, seat: [50 + 50 * sign, y], card: [50 + sign * reach, y] }));
  return [
    { edge: "bottom", seat: [50, 100], card: [50, few ? 68 : 73] },
    ...flank("left", -1).reverse(),
    ...along.map((x, slot) => ({ edge: "top", seat: [x, 0], card: [topCards[slot], topCardHeight] })),
    ...flank("right", 1),
  ];
}
