// Teaching sends a click from a user of its own, so that it can be rolled back and nothing else.

import { attempt, call, may } from "./api.js";
import { button, fill, h, toast } from "./dom.js";

const DAY_MS = 86400000; // The log's clock is not this one.

const name = (query, id) => `taught ${JSON.stringify([query, id])}`;
const taught = (query, id) => JSON.parse(sessionStorage.getItem(name(query, id)) ?? "[]");
const keep = (query, id, clicks) => sessionStorage.setItem(name(query, id), JSON.stringify(clicks));

// The controls keep their size, so that teaching never moves what is under the pointer.
export function teaching(query, id, onChange) {
  const tally = h("span", { class: "tally" });
  let undoing = Promise.resolve();

  function draw() {
    const clicks = taught(query, id).length;
    fill(tally, clicks > 0 && `×${clicks}`);
    undo.classList.toggle("unseen", !clicks || !may("undo"));
  }

  function changed(clicks, said) {
    keep(query, id, clicks);
    draw();
    onChange();
    toast(said);
  }

  const teach = button("Teach", attempt(async () => {
    const user = `console-${crypto.getRandomValues(new Uint32Array(3)).join("-")}`, at = Date.now();
    await call("RecordEvents", { events: [{ query, products: [id], user }] });
    changed([...taught(query, id), { user, at }], `Counted as one shopper's click for “${query}”. About five reach the top three.`);
  }), { title: "Count one shopper's click on this product, for this search" });

  const undoLast = attempt(async () => {
    const last = taught(query, id).at(-1);
    if (!last) return;
    await call("Rollback", { user: last.user, since: new Date(last.at - DAY_MS).toISOString() });
    if (taught(query, id).length === 1) teach.focus({ preventScroll: true });
    changed(taught(query, id).filter(({ user }) => user !== last.user), "The click is undone.");
  });
  const undo = button("Undo", () => (undoing = undoing.then(undoLast)), { class: "quiet" });

  draw();
  return h("span", { class: "teaching" }, teach, tally, undo);
}
