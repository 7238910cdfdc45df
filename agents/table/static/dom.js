// Small helpers. All text goes in as text nodes, so a name can never become markup.

const PATIENCE = 60_000, RETRY = 1000; // milliseconds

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

// Sends one request. If it is `lost`, the server may or may not have acted on it.
export async function ask(route, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(`api/${route}`, { ...post, signal: AbortSignal.timeout(PATIENCE) })
    .then((response) => response.json())
    .catch(() => ({ error: "the table did not answer", lost: true }));
  if (reply.error) throw Object.assign(new Error(reply.error), reply);
  return reply;
}

// Asks until an answer comes. It takes no body, so it can never send a move twice.
export const insist = (route) => ask(route).catch(async (error) => {
  if (!error.lost) throw error;
  remark("The table does not answer. Trying again…", "error");
  await new Promise((go) => setTimeout(go, RETRY));
  return insist(route);
});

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
