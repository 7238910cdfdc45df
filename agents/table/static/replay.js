// A recorded game. The step is kept in the address, so a reload or a link comes back to it.

import { apologise, byId, element, remark, say } from "./dom.js";
import { insist } from "./link.js";
import { onKey } from "./presses.js";
import { drawScene } from "./table.js";

export function startReplay(facts) {
  const last = facts.steps - 1;
  const differences = facts.differences;
  let step = 0;

  async function go(target) {
    const wanted = Math.min(Math.max(target, 0), last);
    const animate = wanted === step + 1;
    step = byId("slider").value = wanted;
    try {
      const scene = await insist(`step/${wanted}`);
      if (wanted !== step) return; // a later request has overtaken this one
      history.replaceState(null, "", `#${wanted}`);
      drawScene(facts, scene, { animate });
      const ending = wanted === last && (facts.unfinished ?? `${scene.status}.`);
      say(ending ? `${scene.told} ${ending}` : scene.told);
      if (scene.difference) remark(scene.difference.told);
      byId("slider").setAttribute("aria-valuetext", `${wanted} of ${last}, ${scene.heading}`);
    } catch (error) {
      apologise(error);
    }
  }

  const controls = {
    "step-back": ["ArrowLeft", () => step - 1],
    "step-on": ["ArrowRight", () => step + 1],
    "round-back": ["PageUp", () => facts.roundStarts.findLast((start) => start < step) ?? 0],
    "round-on": ["PageDown", () => facts.roundStarts.find((start) => start > step) ?? last],
    "previous-difference": ["p", () => differences.findLast((place) => place < step) ?? differences.at(-1) ?? step],
    "next-difference": ["d", () => differences.find((place) => place > step) ?? differences[0] ?? step],
  };
  const keys = { Home: () => 0, End: () => last, ...Object.fromEntries(Object.values(controls)) };
  for (const [id, [, target]] of Object.entries(controls)) {
    byId(id).addEventListener("click", () => go(target()));
  }
  onKey((key) => key in keys && Boolean(go(keys[key]())));

  const goToAddress = () => go(Number.parseInt(location.hash.slice(1), 10) || 0);
  byId("differences").hidden = differences.length === 0;
  for (const place of differences) {
    byId("ticks").appendChild(element("i")).style.left = `${(100 * place) / last}%`;
  }
  byId("verdict").textContent = [facts.unfinished && "An unfinished game.", facts.verdict].filter(Boolean).join(" ");
  byId("slider").max = last;
  byId("slider").addEventListener("input", () => go(Number(byId("slider").value)));
  window.addEventListener("hashchange", goToAddress);
  goToAddress();
}
