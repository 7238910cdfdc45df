// Our expert in a game of your own:  node examples/javascript/game.js
const { spawn } = require("node:child_process");
const readline = require("node:readline");

const bot = spawn("ohhell", ["bot", "expert"], { stdio: ["pipe", "pipe", "inherit"] });
const replies = readline.createInterface({ input: bot.stdout })[Symbol.asyncIterator]();

async function ask(position) {
  bot.stdin.write(JSON.stringify(position) + "\n");
  const { value, done } = await replies.next();
  if (done) throw new Error("ohhell bot has exited");
  const reply = JSON.parse(value);
  if (reply.error) throw new Error(reply.error);
  return reply.move;
}

// The seventh round of the default rules has one card each: all four bid, and then all four play.
async function main() {
  const hands = [["AS"], ["9H"], ["KS"], ["4C"]];
  const table = { dealer: 3, round: 6, turned: "2C", moves: [], scores: [31, 22, 45, 10] };
  for (const seat of [0, 1, 2, 3, 0, 1, 2, 3]) {
    const move = await ask({ ...table, seat, hand: hands[seat] });
    console.log(`seat ${seat}: ${move}`);
    table.moves.push(move);
  }
}

main().finally(() => bot.stdin.end());
