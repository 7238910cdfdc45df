// A game: shows the scenes that follow each move one by one, and then offers the choices.

import { SUIT_NAMES, suitIcon } from "./cards.js";
import { ask, button, byId, element, onKey, say, showNotes } from "./dom.js";
import { openNewGame } from "./new-game.js";
import { standings } from "./sheet.js";
import { drawScene, showPanel } from "./table.js";

const PAUSES = { deal: 700, move: 600, trick: 1400, sweep: 350 }; // milliseconds at normal pace
const QUESTIONS = { bid: "Your bid", rebid: "Bid again", trump: "Name trump" };
const CALLS = { ...SUIT_NAMES, none: "no trump", inversion: "inversion" };

let table; // the server's last reply
let showing; // the scene on the table
let waiting = false; // for the person's move
let usingKeys = false;
let typed = { digits: "", time: 0 };

const pause = (kind) =>
  new Promise((resume) => setTimeout(resume, PAUSES[kind] * byId("pace").value));
const moveButtons = () => [...document.querySelectorAll("main button[data-move]")];
const legalButtons = () => moveButtons().filter((choice) => !choice.disabled);

export function startPlay(reply) {
  byId("pace").value = localStorage.getItem("pace") ?? "1";
  byId("pace").addEventListener("change", () => localStorage.setItem("pace", byId("pace").value));
  byId("hint-button").addEventListener("click", showHint);
  byId("new-button").addEventListener("click", newGame);
  document.addEventListener("pointerdown", () => { usingKeys = false; });
  document.addEventListener("keydown", (event) => {
    usingKeys = true;
    if (event.repeat && event.key === "Enter") event.preventDefault(); // a held key plays one card
  });
  onKey(handleKey);
  window.addEventListener("resize", () => (waiting ? offerChoices() : drawScene(table, showing)));
  show(reply, { animate: false });
}

function newGame() {
  openNewGame(table, show);
}

async function show(reply, { animate = true } = {}) {
  table = reply;
  stopWaiting();
  showNotes(reply.notes);
  for (const scene of reply.scenes) {
    showing = scene;
    showPanel("");
    drawScene(reply, scene, { animate });
    for (const beat of animate ? beatsOf(scene) : []) {
      await beat();
      if (table !== reply) return; // a new game has begun meanwhile
    }
  }
  const last = reply.scenes.at(-1);
  if (last.leaders) showFinalScore(last);
  else offerChoices();
}

// What to say and wait for before the next scene.
function beatsOf(scene) {
  say(scene.told);
  if (!scene.trickOver) return scene.turn === 0 ? [] : [() => pause(scene.move ? "move" : "deal")];
  const sweep = () => {
    byId("trick").className = "swept";
    return pause("sweep");
  };
  const roundEnds = scene.phase === "over" && !scene.leaders;
  return [() => pause("trick"), sweep, ...(roundEnds ? [() => showRoundScore(scene)] : [])];
}

function showRoundScore(scene) {
  return new Promise((resume) => {
    const next = button("primary", resume, "Next round");
    const { bid, tricks } = scene.seats[0];
    const title = bid === tricks ? "You made your bid" : "You missed your bid";
    showPanel("results", element("h2", "", title), standings(table, scene), element("footer", "", next));
    next.focus();
  });
}

function showFinalScore(scene) {
  const again = button("primary", newGame, "Play again");
  const save = byId("download").cloneNode(true);
  save.removeAttribute("id");
  byId("trick").replaceChildren();
  say(`${scene.status}.`, "turn");
  showPanel("results final", element("h2", "", "Final score"), standings(table, scene),
    element("footer", "", save, again));
  again.focus();
}

function offerChoices() {
  const scene = table.scenes.at(-1);
  drawScene(table, scene);
  if (scene.trickOver) byId("trick").replaceChildren();
  if (scene.phase !== "play") {
    const choices = element("div", "choices", ...Object.keys(table.choices).map(choiceButton));
    showPanel(`question ${scene.phase}`, element("h2", "", QUESTIONS[scene.phase]), choices);
  }
  const reasons = new Set();
  for (const choice of moveButtons().filter(({ dataset }) => dataset.move in table.choices)) {
    const reason = table.choices[choice.dataset.move];
    choice.disabled = reason !== null;
    choice.classList.toggle("illegal", reason !== null);
    choice.title = reason ?? "";
    choice.addEventListener("click", () => move(choice.dataset.move));
    if (reason) reasons.add(reason);
  }
  const task = QUESTIONS[scene.phase] ?? (scene.trickOver || !scene.trick.length ? "Your lead" : "Your card");
  say(`${[task, ...reasons].join(": ")}.`, "turn");
  waiting = true;
  byId("hint-button").disabled = false;
  if (usingKeys) legalButtons()[0].focus();
}

function choiceButton(name) {
  const [kind, value] = name.split(" ");
  const label = kind === "bid" ? [value] : [value in SUIT_NAMES && suitIcon(value), CALLS[value]];
  const choice = element("button", "", ...label);
  choice.dataset.move = name;
  return choice;
}

function stopWaiting() {
  waiting = false;
  byId("hint-button").disabled = true;
  for (const choice of moveButtons()) choice.disabled = true;
}

async function move(name) {
  stopWaiting();
  try {
    show(await ask("move", { move: name, ticket: table.ticket }));
  } catch (error) {
    await recover(error);
  }
}

// Draws the game as the server has it, since another tab may have moved.
async function recover(error) {
  await ask("table").then((reply) => show(reply, { animate: false }), () => {});
  say(`Sorry, ${error.message}.`, "error");
}

async function showHint() {
  if (!waiting) return;
  const asked = table;
  say("Thinking…");
  try {
    const hint = await ask("hint", { ticket: asked.ticket });
    if (table !== asked || !waiting) return;
    showNotes(hint.notes);
    say(`Hint: ${hint.told}`, "hint");
    for (const choice of legalButtons()) markHint(choice, hint);
  } catch (error) {
    await recover(error);
  }
}

function markHint(choice, { move: best, chances }) {
  const chance = chances[choice.dataset.move];
  choice.classList.toggle("advised", choice.dataset.move === best);
  choice.querySelector(".chance")?.remove();
  if (chance !== undefined) choice.append(element("span", "chance", `${Math.round(100 * chance)}%`));
  if (usingKeys && choice.dataset.move === best) choice.focus();
}

function handleKey(key) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (key === "h") showHint();
  else if (key === "n") newGame();
  else if (step && waiting) {
    const choices = legalButtons();
    const now = choices.indexOf(document.activeElement);
    choices.at(now < 0 ? Math.min(step, 0) : (now + step) % choices.length).focus();
  } else if (/^\d$/.test(key)) {
    const bid = (digits) => legalButtons().find(({ dataset }) => dataset.move === `bid ${digits}`);
    const both = Date.now() - typed.time < 1000 ? typed.digits + key : key;
    typed = { digits: key, time: Date.now() };
    const choice = bid(both) ?? bid(key);
    if (choice) choice.focus();
    else document.activeElement.blur(); // or Enter would make some other bid
  } else return false;
  return true;
}
