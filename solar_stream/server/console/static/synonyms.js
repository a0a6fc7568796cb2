// The synonyms view. The server keeps each as a line of Solr's format.

import { go, link } from "./address.js";
import { attempt, call } from "./api.js";
import { button, confirmed, fill, h, heading, panel, table, text, toast } from "./dom.js";
import { count } from "./format.js";
import { box, form, input, select } from "./forms.js";
import { loader } from "./loading.js";
import { preview } from "./preview.js";

const LISTED = 100;
const sides = (line) => line.split(/ => /);
const firstPhrase = (phrases) => phrases.match(/^(\\.|[^,])*/s)[0].replace(/\\(.)/gs, "$1").trim();
const escaped = (phrase) => phrase.replace(/[\\,]|=(?=>)|^#/g, "\\$&");

function editor(params, saved) {
  const old = params.get("edit"), [left, right] = old ? sides(old) : [escaped(params.get("typed") ?? ""), ""];
  const bothWays = old && right === undefined, [first, ...others] = left.split(/(?<!\\), /);
  const typed = input(bothWays ? first : left), found = input(bothWays ? others.join(", ") : right, { "data-first": params.size > 0 });
  const way = select([[" => ", "One way"], [", ", "Both ways: each finds the others"]], bothWays ? ", " : " => ");
  const shown = h("div");

  async function submit(pressed) {
    const line = typed.value + way.value + found.value;
    if (pressed?.value === "preview") return preview(shown, { query: firstPhrase(typed.value), synonyms: line, replaces: old ?? "" });
    // The new line goes in first, so that a bad one loses nothing.
    const { added } = await call("AddSynonyms", { rules: [line] });
    if (old && added) await call("RemoveSynonyms", { rules: [old] });
    toast(added ? "Saved. The next search has it." : "The store has that synonym already.");
    if (params.size) return go("synonyms");
    typed.value = found.value = "";
    fill(shown);
    await saved();
  }

  const actions = [h("button", { class: "primary" }, "Save"), h("button", { value: "preview" }, "Preview"), old && h("a", { href: link("synonyms") }, "Cancel")];
  return [
    panel(old ? "Edit a synonym" : "Add a synonym", form({ submit, about: found, actions }, h("div", { class: "boxes" },
      box("When shoppers type", typed, "Put commas between phrases."), box("Also find", found, "Words that the catalog has."), box("Direction", way)))),
    shown,
  ];
}

export function synonyms(params) {
  const list = h("div"), narrow = input("", { type: "search", "aria-label": "Find a synonym", placeholder: "Find a synonym", oninput: () => load() });
  const remove = attempt(async (line) => {
    if (!(await confirmed("Remove this synonym?", h("p", {}, text(line)), "Remove"))) return;
    await call("RemoveSynonyms", { rules: [line] });
    toast("Removed.");
    await load();
  });
  const load = loader(list, async () => {
    const lines = (await call("ListSynonyms")).rules.filter((line) => line.includes(narrow.value.trim().toLowerCase()));
    const rows = lines.slice(0, LISTED).map((line) => [
      text(sides(line)[0]), sides(line)[1] ? text(sides(line)[1]) : h("span", { class: "faint" }, "one another"),
      h("div", { class: "row" }, h("a", { href: link("synonyms", { edit: line }) }, "Edit"), button("Remove", () => remove(line), { class: "quiet" })),
    ]);
    const note = lines.length > LISTED ? `The first ${LISTED} of ${count(lines.length, "synonym")}.` : !lines.length && "There are none.";
    return [rows.length > 0 && table("Synonyms", ["Shoppers type", "Also finds", "Change"], rows), note && h("p", { class: "faint" }, note)];
  });
  load();
  return [heading("Synonyms", "Let a shopper's word find the catalog's word for the same thing."), editor(params, load), panel("In use", narrow, list)];
}
