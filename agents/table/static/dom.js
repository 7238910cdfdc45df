// Small helpers. All text goes in as text nodes, so a name can never become markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== null && child !== false));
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

export function showNotes(notes) {
  byId("notes").textContent = notes.join(" ");
  byId("notes").hidden = notes.length === 0;
}

// Calls `handle(key)` for plain key presses outside form fields. It returns true for its own keys.
export function onKey(handle) {
  document.addEventListener("keydown", (event) => {
    const inForm = event.target.closest("dialog, select");
    if (inForm || event.ctrlKey || event.metaKey || event.altKey) return;
    if (handle(event.key.length === 1 ? event.key.toLowerCase() : event.key)) event.preventDefault();
  });
}
