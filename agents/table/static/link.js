// Requests to the table, and the notice that it is slow or closed.

import { byId, element } from "./dom.js";

const PATIENCE = 60_000, SLOW = 800, RETRY = 1000, PULSE = 2000; // milliseconds

// `facts` is the last description of the game, which is all there is once the table has closed.
export const link = { facts: {}, closed: false, onClose() {} };

const slow = new Set(); // the requests that the person is waiting for
let replaced = false; // by another run on the same port, which has a new secret
let failure = ""; // of a download

function howToGoOn() {
  const { mode, resume } = link.facts;
  if (replaced) return ["If you have started it again, open the new address that it printed."];
  const command = resume ?? (mode === "replay" ? "ohhell replay --web FILE" : "ohhell play --web");
  const opening = resume ? "Your game is saved. To go on, run " : "To open it again, run ";
  return [opening, element("code", "", command), " and use the address that it prints. ",
    element("small", "", "If only the connection has dropped, this page goes on by itself.")];
}

let shown;
function drawNotice() {
  const stalled = slow.size > 0 && !link.closed;
  const words = link.closed ? [element("b", "", "The table is closed. "), ...howToGoOn()]
    : stalled ? ["Waiting for the table…"] : [];
  const notice = element("p", "", failure && element("mark", "error", failure), ...words);
  document.body.classList.toggle("closed", link.closed);
  document.body.classList.toggle("stalled", stalled);
  // Drawing it again would undo a selection of the command.
  if (shown !== notice.textContent) byId("notice").replaceChildren(notice.textContent && notice);
  shown = notice.textContent;
}

function setClosed(closed) {
  const changed = closed !== link.closed;
  link.closed = closed;
  if (changed) failure = "";
  drawNotice();
  if (changed && closed) link.onClose();
}

// Sends one request. If it is `lost`, the server may or may not have acted.
async function send(route, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  let reply;
  try {
    reply = await (await fetch(`api/${route}`, { ...post, signal: AbortSignal.timeout(PATIENCE) })).json();
    replaced ||= Boolean(reply.closed);
    setClosed(replaced);
  } catch (error) {
    reply = { error: "the table did not answer", lost: true };
    if (!body && error.name !== "TimeoutError") setClosed(true);
  }
  if (reply.error) throw Object.assign(new Error(reply.error), reply);
  if (reply.mode) link.facts = reply;
  return reply;
}

function waitFor(request) {
  const timer = setTimeout(() => (slow.add(request), drawNotice()), SLOW);
  return request.finally(() => {
    clearTimeout(timer);
    slow.delete(request);
    drawNotice();
  });
}

export function ask(route, body) {
  failure = "";
  return waitFor(send(route, body));
}

// Asks until an answer comes. It takes no body, so it can never send a move twice.
export const insist = (route) => waitFor(send(route)).catch(async (error) => {
  if (!error.lost) throw error;
  await new Promise((go) => setTimeout(go, RETRY));
  return insist(route);
});

// A plain link would fail in silence, so this asks first.
export async function download(event) {
  const { href, download: name } = event.currentTarget;
  event.preventDefault();
  try {
    await ask("record");
    Object.assign(element("a"), { href, download: name }).click();
  } catch (error) {
    failure = `The record was not downloaded: ${error.message}.`;
    drawNotice();
  }
}

let pulse; // one at a time, since a table that is thinking answers nothing
setInterval(() => {
  if (!replaced) pulse ??= send("open").catch(() => {}).finally(() => { pulse = null; });
}, PULSE);
