// What is wrong with the page's layout: things off the screen, on top of each other, or too small.
() => {
  const boxes = (selector) => [...document.querySelectorAll(selector)]
    .map((node) => ({ node, ...node.getBoundingClientRect().toJSON() }))
    .filter(({ width }) => width > 0);
  const name = ({ node }) => `${node.id || node.className} ${node.textContent.slice(0, 12)}`;
  const apart = boxes(`nav button, .plate, #trump > *, #tally p, .played .card, #status, #hint-button,
    #panel.question, #hand, #all-hands, #controls`);
  const found = [];
  const inside = (box, { left, top, right, bottom }) =>
    box.left > left - 1 && box.top > top - 1 && box.right < right + 1 && box.bottom < bottom + 1;
  const screen = { left: 0, top: 0, right: innerWidth, bottom: innerHeight };
  for (const box of [...apart, ...boxes("#hand .card, #panel, #controls button")]) {
    if (!inside(box, screen)) found.push(`${name(box)} is off the screen`);
  }
  for (const box of boxes("#panel button")) {
    if (!inside(box, boxes("#panel")[0])) found.push(`${name(box)} is outside the panel`);
  }
  for (const box of boxes("#hand .slot, #panel button")) {
    if (Math.min(box.width, box.height) < 28) found.push(`${name(box)} is too small for a finger`);
  }
  // A card's rank, its suit and its hint must be clear of the other hints, and answer to its tap.
  for (const { node: slot } of boxes("#hand .slot")) {
    const own = `#hand .slot:nth-child(${[...slot.parentNode.children].indexOf(slot) + 1})`;
    const hints = boxes(`#hand .slot:not(${own}) .chance`);
    for (const box of boxes(`${own} :is(.plain > g > *, .stacked .chance)`)) {
      const x = box.x + box.width / 2;
      const heights = box.node.tagName === "text" ? [0.5] : [0.15, 0.5, 0.85];
      for (const y of heights.map((part) => box.y + part * box.height)) {
        const covered = hints.some((hint) => inside({ left: x, right: x, top: y, bottom: y }, hint));
        const taker = document.elementFromPoint(x, y)?.closest(".slot") ?? slot;
        if (covered || taker !== slot) found.push(`${slot.dataset.move} is partly covered`);
      }
    }
  }
  const separate = (all) => all.forEach((one, place) => all.slice(place + 1).forEach((other) => {
    const across = Math.min(one.right, other.right) - Math.max(one.left, other.left);
    const down = Math.min(one.bottom, other.bottom) - Math.max(one.top, other.top);
    if (across > 1 && down > 1) found.push(`${name(one)} overlaps ${name(other)}`);
  }));
  separate(apart);
  separate(boxes(".listed .chips"));
  separate(boxes("#panel.results, nav button, #heading, #status, #hint-button"));
  return found;
}
