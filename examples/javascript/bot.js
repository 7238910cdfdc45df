// A bot for our tables:  ohhell evaluate "run:node examples/javascript/bot.js"
const readline = require("node:readline");

const RANKS = "2 3 4 5 6 7 8 9 10 11 12 13 14 15 J Q K A".split(" ");

function strength(card, trump) {
  if (card === "JK") return 100;
  return RANKS.indexOf(card.slice(0, -1)) + (card.endsWith(trump) ? 20 : 0);
}

// The legal bid that is nearest to the number of aces and trumps.
function bid({ legal, held, trump }) {
  const hope = held.filter((card) => card.startsWith("A") || card.endsWith(trump)).length;
  const distance = (move) => Math.abs(Number(move.split(" ")[1]) - hope);
  return legal.reduce((best, move) => (distance(move) < distance(best) ? move : best));
}

// The strongest card while it needs tricks, and then the weakest.
function play({ legal, trump, seat, bids, tricks }) {
  const cards = [...legal].sort((a, b) => strength(a, trump) - strength(b, trump));
  return tricks[seat] < bids[seat] ? cards.at(-1) : cards[0];
}

readline.createInterface({ input: process.stdin }).on("line", (line) => {
  const position = JSON.parse(line);
  const choose = { bid, rebid: bid, play, trump: ({ legal }) => legal[0] }[position.phase];
  console.log(JSON.stringify({ move: choose(position) }));
});
