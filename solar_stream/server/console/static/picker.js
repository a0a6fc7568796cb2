// Chooses the products of one of a rule's effects: by finding them, or by a filter.

import { Refusal, call } from "./api.js";
import { button, fill, h } from "./dom.js";
import { box, input } from "./forms.js";
import { afterPause, loader } from "./loading.js";
import { line, titleOf } from "./products.js";

const OFFERED = 5;

// `given` is as a rule's record has it. With `placed`, each product has a place, and there is no filter.
export async function picker(name, note, given, placed) {
  const ids = typeof given === "string" ? [] : placed ? Object.keys(given ?? {}).sort((a, b) => given[a] - given[b]) : given ?? [];
  const known = ids.length ? (await call("find", { ids })).hits : [];
  const gone = (id) => ({ id, title: ["No longer in the catalog"], fields: {} });
  const chosen = ids.map((id) => ({ hit: known.find((hit) => hit.id === id) ?? gone(id), place: given[id] }));
  const list = h("ul", { class: "lines" }), offers = h("div");

  function changed() {
    finder.value = "";
    finder.focus();
    offer();
    draw();
  }

  function draw() {
    fill(list, chosen.map((each) => line(each.hit,
      placed && input(each.place, { type: "number", min: 1, "aria-label": `Place of ${titleOf(each.hit)}`, oninput: ({ target }) => (each.place = Number(target.value)) }),
      button("Remove", () => changed(chosen.splice(chosen.indexOf(each), 1)), { class: "quiet" }))));
  }

  const offer = loader(offers, async () => {
    if (!finder.value.trim()) return [];
    const { hits } = await call("find", { query: finder.value });
    const others = hits.filter((hit) => !chosen.some((each) => each.hit.id === hit.id)).slice(0, OFFERED);
    const add = (hit) => changed(chosen.push({ hit, place: 1 + Math.max(0, ...chosen.map((each) => each.place ?? 0)) }));
    return others.length ? h("ul", { class: "lines offers" }, others.map((hit) => line(hit, button("Add", () => add(hit))))) : h("p", { class: "faint" }, "No other product matches.");
  });
  const onkeydown = (event) => event.key === "Enter" && event.preventDefault(); // It would save the rule.
  const finder = input("", { type: "search", placeholder: "A title, id or code", oninput: afterPause(offer), onkeydown });
  const filter = input(typeof given === "string" ? given : "", { placeholder: "brand:Acme AND price < 60" });
  const verb = name.toLowerCase();

  function value() {
    if (placed) return Object.fromEntries(chosen.map(({ hit, place }) => [hit.id, place]));
    if (filter.value.trim() && chosen.length) throw new Refusal("INVALID_ARGUMENT", `choose products to ${verb}, or give a filter, but not both.`);
    return filter.value.trim() || chosen.map(({ hit }) => hit.id);
  }

  draw();
  const node = h("details", { class: "effect", open: Boolean(given) }, h("summary", {}, name, " ", h("small", {}, note)), list,
    h("div", { class: "boxes" }, box(`Find a product to ${verb}`, finder), !placed && box(`Or ${verb} by a filter`, filter)), offers);
  return { node, value };
}
