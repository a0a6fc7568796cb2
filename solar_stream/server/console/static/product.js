// The form of one product. Its boxes hold text, which the server reads and checks.

import { go, link } from "./address.js";
import { attempt, call } from "./api.js";
import { button, confirmed, h, heading, panel, table, text, toast } from "./dom.js";
import { label } from "./format.js";
import { box, complain, form, input, select } from "./forms.js";

const LONG = 36;
const HINTS = { number: "A number.", json: 'JSON, such as ["S", "M"].' };

function control(kind, given) {
  if (kind === "boolean") return select([["", "Not set"], ["true", "Yes"], ["false", "No"]], given);
  if (kind === "json" || given.length > LONG || given.includes("\n")) return h("textarea", { rows: 2, dir: "auto" }, given);
  return input(given, { inputmode: kind === "number" && "decimal" });
}

function losses(old, boxes) {
  const now = (name) => boxes.find((each) => each.name === name)?.control.value.trim() ?? "";
  const rows = [["title", "text", old.title], ...old.boxes].filter(([name, , was]) => was && was !== now(name));
  if (!rows.length) return h("p", {}, "That id is in use, by a product with the same values.");
  return [
    h("p", {}, "That id is in use. Replacing the product loses these values:"),
    table("What would be lost", ["Field", "Now", "Would be"], rows.map(([name, , was]) => [text(name), text(was), now(name) ? text(now(name)) : "nothing"])),
  ];
}

export async function product(params) {
  const old = await call("form", { id: params.get("id") ?? "" }), adding = !old.id;
  const boxes = [["id", "text", old.id], ["title", "text", old.title], ...old.boxes, ["", "json", ""]]
    .map(([name, kind, given]) => ({ name, kind, control: control(kind, given) }))
    .map((each) => ({ ...each, first: each.control.value }));
  const [id] = boxes, others = boxes.at(-1);
  id.control.toggleAttribute(adding ? "data-first" : "readonly");

  async function submit() {
    // Only what was changed is sent, so that a price that a feed has updated meanwhile is kept.
    const changed = boxes.filter((each) => each !== id && each.control.value !== each.first);
    const sent = [["id", "text", old.id || id.control.value], ...changed.map((each) => [each.name, each.kind, each.control.value])];
    let answer = await call("save", { boxes: sent, new: adding });
    if (answer.existing) {
      if (!(await confirmed(["Replace ", text(answer.existing.id), "?"], losses(answer.existing, boxes), "Replace"))) return;
      answer = await call("save", { boxes: sent, new: true, replace: true });
    }
    for (const [name, said] of Object.entries(answer.problems ?? {})) complain(boxes.find((each) => each.name === name).control, said);
    if (answer.problems) return;
    toast(`Saved ${answer.id}.`);
    go("catalog", { q: answer.id });
  }

  const remove = attempt(async () => {
    if (!(await confirmed(["Remove ", text(old.title || old.id), "?"], h("p", {}, "The very next search will be without it."), "Remove"))) return;
    await call("RemoveProducts", { ids: [old.id] });
    toast(`Removed ${old.id}.`);
    go("catalog");
  });
  const actions = [h("button", { class: "primary" }, "Save"), h("a", { href: link("catalog") }, "Cancel"), !adding && button("Remove", remove, { class: "danger" })];
  return [
    heading(adding ? "Add a product" : text(old.title || old.id), "An empty box leaves the product without that field."),
    form({ submit, actions }, panel("Fields", h("div", { class: "boxes" },
      boxes.slice(0, -1).map((each) => box(text(label(each.name)), each.control, HINTS[each.kind])),
      box("Other fields", others.control, 'JSON, such as {"colour": "red"}.')))),
  ];
}
