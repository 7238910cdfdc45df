// The form for a new game. For each rule set and each table that it can seat, `menu` lists the
// opponents from weakest to strongest, each with a few words and the name of who really plays.

import { byId, element } from "./dom.js";
import { ask } from "./link.js";
import { guard } from "./presses.js";

const MIXED = "";

function fill(select, values, chosen, label = String) {
  select.replaceChildren(...values.map((value) => new Option(label(value), value)));
  select.value = chosen;
  return select;
}

export function openNewGame({ rules, names, opponents, underway, ticket }, menu, start, recover) {
  const dialog = byId("new-game");
  const form = dialog.querySelector("form");
  const fields = form.elements;
  const seats = () => [...byId("by-seat").querySelectorAll("select")].map(({ value }) => value);
  const agents = () => menu[fields.rules.value].agents[fields.players.value];
  const offer = (select, chosen) =>
    fill(select, Object.keys(agents()), chosen, (name) => `${name} (${agents()[name][0]})`);
  let wanted = names.length; // players, whenever the rules can seat them

  function showTable(chosen) {
    const { players, agents: tables } = menu[fields.rules.value];
    fill(fields.players, Object.keys(tables), wanted in tables ? wanted : players);
    const labels = Array.from({ length: fields.players.value - 1 }, (_, other) => element(
      "label", "", `Seat ${other + 1}`, offer(element("select"), chosen[other] ?? chosen[0]),
    ));
    byId("by-seat").replaceChildren(...labels);
    summarise();
  }

  function summarise() {
    const { about, players: usual, agents: tables } = menu[fields.rules.value];
    const unfit = wanted in tables ? "" : ` These rules cannot seat ${wanted}.`;
    byId("about-rules").textContent = `${about}. Usually ${usual} players.${unfit}`;
    byId("who-sits").textContent = whoSits();
    byId("new-error").textContent = "";
    offer(fields.everyone, seats()[0]);
    if (new Set(seats()).size > 1) fields.everyone.add(new Option("(mixed)", MIXED, true, true));
  }

  function whoSits() {
    const chosen = [...new Set(seats())];
    const plays = (name) => agents()[name][1];
    const counted = chosen.map((name) => `${seats().filter((each) => each === name).length} × ${plays(name)}`);
    const reasons = chosen.filter((name) => plays(name) !== name)
      .map((name) => ` ${name} was not trained for this game, so ${plays(name)} takes its place.`);
    return `The list runs from weakest to strongest. You will play ${counted.join(", ")}.${reasons.join("")}`;
  }

  form.onchange = ({ target }) => {
    if (target === fields.players) wanted = Number(target.value);
    if (target.closest("#by-seat")) summarise();
    else showTable(target === fields.everyone ? [target.value] : seats());
  };
  form.onsubmit = async (event) => {
    event.preventDefault();
    fields.deal.disabled = true;
    try {
      const players = Number(fields.players.value);
      const reply = await ask("new", { rules: fields.rules.value, players, opponents: seats(), ticket });
      dialog.close();
      start(reply);
    } catch (error) {
      byId("new-error").textContent = `Sorry, ${error.message}.`;
      if (error.lost || error.stale || error.closed) { // another game may have begun
        dialog.close();
        recover(error);
      }
    }
    fields.deal.disabled = false;
  };
  fields.cancel.onclick = () => dialog.close();

  fill(fields.rules, Object.keys(menu), rules);
  showTable(opponents);
  byId("underway").hidden = !underway;
  fields.deal.textContent = underway ? "Discard and deal" : "Deal";
  dialog.showModal();
  guard();
}
