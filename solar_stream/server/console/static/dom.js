// Builds elements. Strings become text nodes, so nothing here can turn users' text into markup.

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

// Replaces a node's children. They may be nested in arrays, and false or empty ones are left out.
export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}

export const h = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Users' text, which may run from right to left.
export const text = (...children) => h("bdi", {}, children);

export const button = (label, onclick, attributes = {}) => h("button", { type: "button", onclick, ...attributes }, label);

export const panel = (title, ...children) => h("section", { class: "panel" }, h("h2", {}, title), children);

export const heading = (title, note, ...actions) =>
  h("div", { class: "heading" }, h("div", {}, h("h1", {}, title), h("p", { class: "faint" }, note)), h("div", { class: "row" }, actions));

export const empty = (title, ...children) => h("div", { class: "empty" }, h("h2", {}, title), children);

export const badge = (label, tone = "") => h("span", { class: `badge ${tone}` }, label);

export const tile = (label, value, note, tone = "") =>
  h("div", { class: `tile ${tone}` }, h("span", {}, label), h("strong", {}, value), h("small", {}, note));

// A header that starts with ">" marks a column of numbers.
export function table(label, headers, rows) {
  const side = (column) => headers[column].startsWith(">") && "number";
  return h("div", { class: "scroll", role: "group", "aria-label": label, tabindex: 0 },
    h("table", {},
      h("thead", {}, h("tr", {}, headers.map((name, n) => h("th", { class: side(n) }, name.replace(">", ""))))),
      h("tbody", {}, rows.map((row) => h("tr", {}, row.map((cell, n) => h("td", { class: side(n) }, cell)))))));
}

let pressed = null;

function release() {
  if (pressed) setTimeout(pressed.resolve, 50); // The click comes after the pointer is up.
  pressed = null;
}

// A select's menu keeps the pointer's release to itself.
addEventListener("pointerdown", ({ target }) => target.closest("select") || (pressed ??= Promise.withResolvers()));
for (const name of ["pointerup", "pointercancel", "contextmenu", "blur"]) addEventListener(name, release);

// Waits until no button is held down. Redrawing before that would lose the click.
export const stillness = () => pressed?.promise;

// Redraws, and gives the focus back to the control with the same `data-key`.
export function redraw(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(node, children);
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus();
}

let clearing;

export function toast(message, bad = false) {
  const shown = fill(document.getElementById("toast"), message);
  shown.className = bad ? "bad" : "";
  clearTimeout(clearing);
  clearing = setTimeout(() => fill(shown), bad ? 10000 : 5000);
}

// Asks before something is lost, and resolves to whether to go on.
export function confirmed(title, details, action) {
  const dialog = h("dialog", { "aria-labelledby": "question" },
    h("form", { method: "dialog" },
      h("h2", { id: "question" }, title), details,
      h("div", { class: "row end" }, h("button", { autofocus: true }, "Cancel"), h("button", { value: "yes", class: "danger" }, action))));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => {
    dialog.remove();
    resolve(dialog.returnValue === "yes");
  }));
}
