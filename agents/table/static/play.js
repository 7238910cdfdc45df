// A game: shows the scenes that follow each move one by one, and then offers the choices.
// The selected move is the one with the focus, so only the person ever gives a move the focus.

import { SUIT_NAMES, suitIcon } from "./cards.js";
import { apologise, button, byId, element, remark, say } from "./dom.js";
import { ask, download, insist, link } from "./link.js";
import { openNewGame } from "./new-game.js";
import { guard, onKey } from "./presses.js";
import { standings } from "./sheet.js";
import { drawScene, showPanel } from "./table.js";

const PAUSES = { deal: 700, move: 600, trick: 1400, sweep: 350 }; // milliseconds at normal pace
const QUESTIONS = { bid: "Your bid", rebid: "Bid again", trump: "Name trump" };
const CALLS = { ...SUIT_NAMES, none: "no trump", inversion: "inversion" };

let table; // the server's last reply
let waiting = false; // for the person's move
let asking; // for the game as it stands, after a failure

const pause = (kind) =>
  new Promise((go) => setTimeout(go, PAUSES[kind] * byId("pace").value));
const moveButtons = () => [...document.querySelectorAll("main button[data-move]")];
const answers = () => [...document.querySelectorAll(":is(#panel, #hand) button:enabled")];

export function startPlay(reply) {
  setUpPace(byId("pace"));
  link.onClose = standBy;
  byId("hint-button").addEventListener("click", showHint);
  byId("new-button").addEventListener("click", newGame);
  onKey(handleKey);
  resume(reply);
}

// After a choice by pointer, the menu gives the keys back to the game.
function setUpPace(menu) {
  let pointed = false;
  menu.value = localStorage.getItem("pace") ?? "1";
  menu.addEventListener("pointerdown", () => { pointed = true; });
  menu.addEventListener("blur", () => { pointed = false; });
  menu.addEventListener("change", () => {
    localStorage.setItem("pace", menu.value);
    if (pointed) menu.blur();
  });
}

// The form asks the server first, since another tab may have a game under way.
const newGame = () => Promise.all([ask("table"), ask("menu")])
  .then(([reply, menu]) => openNewGame(reply, menu, show, recover), apologise);

// Takes the choices away for as long as the table is closed.
function standBy() {
  if (!waiting) return;
  stopWaiting();
  recover(new Error("the table did not answer"));
}

// Draws the game where it stands, from the last round's result if this tab has not moved past it.
function resume(reply) {
  const unseen = reply.lastRound && sessionStorage.getItem("seen") !== reply.ticket;
  show({ ...reply, scenes: unseen ? [reply.lastRound, ...reply.scenes] : reply.scenes }, false);
}

async function show(reply, animate = true) {
  table = reply;
  stopWaiting();
  for (const scene of reply.scenes) {
    showPanel("");
    drawScene(reply, scene, { animate });
    say(scene.told);
    const roundEnds = scene.phase === "over" && !scene.leaders;
    for (const beat of [...(animate ? beatsOf(scene) : []), ...(roundEnds ? [showRoundScore] : [])]) {
      await beat(scene);
      if (table !== reply) return; // a new game has begun meanwhile
    }
  }
  const last = reply.scenes.at(-1);
  if (last.leaders) showFinalScore(last);
  else offerChoices(last);
}

// What to wait for before the next scene.
function beatsOf(scene) {
  if (!scene.trickOver) return scene.turn === 0 ? [] : [() => pause(scene.move ? "move" : "deal")];
  const sweep = () => {
    byId("trick").className = "swept";
    return pause("sweep");
  };
  return [() => pause("trick"), sweep];
}

function showResults(className, title, scene, ...choices) {
  drawScene(table, { ...scene, trick: [] });
  showPanel(className, title, standings(table, scene), element("footer", "", ...choices));
  byId("panel").querySelector(".own").scrollIntoView({ block: "nearest" });
  guard();
  if (document.activeElement === document.body) choices.at(-1).focus();
}

async function showRoundScore(scene) {
  const { bid, tricks } = scene.seats[0];
  const title = bid === tricks ? "You made your bid" : "You missed your bid";
  say(`${title}.`, "turn");
  await new Promise((go) => showResults("results", title, scene, button("primary", go, "Next round")));
  sessionStorage.setItem("seen", table.ticket);
}

function showFinalScore(scene) {
  const save = byId("download").cloneNode(true);
  save.removeAttribute("id");
  save.addEventListener("click", download);
  say(`${scene.status}.`, "turn");
  showResults("results final", "Final score", scene, save, button("primary", newGame, "Play again"));
}

function offerChoices(scene) {
  drawScene(table, scene.trickOver ? { ...scene, trick: [] } : scene);
  if (scene.phase !== "play") {
    const choices = element("div", "choices", ...Object.keys(table.choices).map(choiceButton));
    showPanel(`question ${scene.phase}`, QUESTIONS[scene.phase], choices);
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
  byId("just-before").textContent = scene.trickOver ? "" : scene.told; // it had no pause of its own
  say(`${[task, ...reasons].join(": ")}.`, "turn");
  waiting = true;
  byId("hint-button").disabled = false;
  guard();
  if (link.closed) standBy();
}

function choiceButton(name) {
  const [kind, value] = name.split(" ");
  const label = kind === "bid" ? [value] : [value in SUIT_NAMES && suitIcon(value), CALLS[value]];
  const choice = element("button", "", ...label);
  choice.dataset.move = name;
  if (kind === "bid") choice.setAttribute("aria-label", `Bid ${value}`);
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

// Draws the game as the server has it. Another tab may have moved, or only a reply been lost.
async function recover(error) {
  if (!waiting) say("");
  try {
    const reply = await (asking ??= insist("table").finally(() => { asking = null; }));
    if (!waiting || reply.ticket !== table.ticket) resume(reply);
    remark(`Sorry, ${error.message}. This is the game as it stands.`, "error");
  } catch (refusal) {
    apologise(refusal);
  }
}

async function showHint() {
  if (!waiting) return;
  const asked = table;
  remark("Thinking…");
  try {
    const hint = await ask("hint", { ticket: asked.ticket });
    if (table !== asked || !waiting) return;
    remark(`Hint: ${hint.told}`);
    for (const choice of answers()) drawHint(choice, hint);
  } catch (error) {
    if (table === asked && waiting) await recover(error);
  }
}

function drawHint(choice, { move: best, chances, costs }) {
  const [chance, cost] = [chances[choice.dataset.move], costs[choice.dataset.move]];
  const points = Math.abs(cost).toFixed(Math.abs(cost) < 9.95 ? 1 : 0);
  const label = Math.abs(cost) >= 0.05 ? `${cost > 0 ? "−" : "+"}${points}`
    : chance >= 0.005 && `${Math.round(100 * chance)}%`;
  choice.classList.toggle("advised", choice.dataset.move === best);
  choice.querySelector(".chance")?.remove();
  if (label) choice.append(element("span", "chance", label));
}

function handleKey(key) {
  const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
  if (key === "h") showHint();
  else if (key === "n") newGame();
  else if (step) {
    const choices = answers();
    const now = choices.indexOf(document.activeElement);
    choices.at(now < 0 ? Math.min(step, 0) : (now + step) % choices.length)?.focus();
  } else if (/^\d$/.test(key)) {
    // A refused bid clears the selection, or Enter would make some other move.
    if (document.activeElement.dataset.move) document.activeElement.blur();
    answers().find(({ dataset }) => dataset.move === `bid ${key}`)?.focus();
  } else return false;
  return true;
}
