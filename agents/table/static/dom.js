// Small helpers. All text goes in as text nodes, so a name can never become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null && child !== false));
  return node;
}

export function labelled(node, role, label) {
  node.setAttribute("role", role);
  node.setAttribute("aria-label", label);
  return node;
}

export function button(className, onClick, ...children) {
  const node = element("button", className, ...children);
  node.addEventListener("click", onClick);
  return node;
}

// A player's name. Where it is cut short, the seat's number at its end stays.
export function nameTag(name) {
  const [, who, seat] = name.match(/^(.*?)( \d{1,2})?$/s);
  const tag = element("span", "name", element("span", "", who), seat ?? "");
  tag.title = name;
  return tag;
}

export function say(text, tone = "") {
  byId("status").textContent = text;
  byId("status").className = tone;
}

// Adds to what was said, so that the question and the reason for a refusal stay in view.
export function remark(text, tone = "") {
  byId("status").querySelector("mark")?.remove();
  byId("status").append(" ", element("mark", tone, text));
}

export const apologise = (error) => remark(`Sorry, ${error.message}.`, "error");
