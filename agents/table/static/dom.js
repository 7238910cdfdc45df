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

export async function ask(route, body) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(`api/${route}`, body && { ...post, body: JSON.stringify(body) })
    .catch(() => { throw new Error("the table is closed; start it again and reload"); });
  const reply = await response.json().catch(() => ({ error: "the server failed" }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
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
