// The form for a new game.

import { ask, byId, element } from "./dom.js";
import { guard } from "./presses.js";

const MIXED = "";

function fill(select, values, chosen) {
  select.replaceChildren(...values.map((value) => new Option(value, value)));
  select.value = chosen;
  return select;
}

export function openNewGame({ menu, rules, names, opponents, underway, ticket }, start, recover) {
  const dialog = byId("new-game");
  const form = dialog.querySelector("form");
  const fields = form.elements;
  const seats = () => [...byId("by-seat").querySelectorAll("select")].map(({ value }) => value);

  function showSeats(chosen) {
    const labels = Array.from({ length: fields.players.value - 1 }, (_, other) => element(
      "label", "", `Seat ${other + 1}`, fill(element("select"), menu.agents, chosen[other] ?? chosen[0]),
    ));
    byId("by-seat").replaceChildren(...labels);
    summarise();
  }

  function summarise() {
    byId("new-error").textContent = "";
    byId("about-rules").textContent = menu.rules[fields.rules.value].about;
    fill(fields.everyone, menu.agents, seats()[0]);
    if (new Set(seats()).size > 1) fields.everyone.add(new Option("(mixed)", MIXED, true, true));
  }

  form.onchange = ({ target }) => {
    if (target === fields.rules) fields.players.value = menu.rules[target.value].players;
    if (target === fields.everyone) showSeats([target.value]);
    else if (target === fields.rules || target === fields.players) showSeats(seats());
    else summarise();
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
      if (error.lost || error.stale) { // another game may have begun
        dialog.close();
        recover(error);
      }
    }
    fields.deal.disabled = false;
  };
  fields.cancel.onclick = () => dialog.close();

  fill(fields.rules, Object.keys(menu.rules), rules);
  fill(fields.players, Array.from({ length: menu.maxPlayers - 1 }, (_, n) => n + 2), names.length);
  showSeats(opponents);
  byId("underway").hidden = !underway;
  fields.deal.textContent = underway ? "Discard and deal" : "Deal";
  dialog.showModal();
  guard();
}
