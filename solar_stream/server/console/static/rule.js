// The form of one rule.

import { go, link } from "./address.js";
import { Refusal, call } from "./api.js";
import { confirmed, h, heading, panel, text, toast } from "./dom.js";
import { box, check, complain, form, input, select } from "./forms.js";
import { picker } from "./picker.js";
import { preview } from "./preview.js";
import { effects } from "./rules.js";

const EFFECTS = {
  pin: ["Pin", "put products in fixed places"],
  boost: ["Boost", "put matches before all others"],
  bury: ["Bury", "put matches after all others"],
  hide: ["Hide", "leave products out"],
};
const saved = async (id) => (await call("ListRules")).rules.find((each) => each.id === id);

// A time in the browser's zone. One that is left alone keeps its seconds.
function timeBox(given) {
  const local = given && new Date(Date.parse(given) - 60000 * new Date(given).getTimezoneOffset()).toISOString().slice(0, 16);
  const control = input(local, { type: "datetime-local" });
  return { control, value: () => (control.value === local ? given : control.value && new Date(control.value).toISOString()) || null };
}

export async function rule(params) {
  const editing = params.has("id"), asked = params.get("query") ?? "";
  const old = editing ? await saved(params.get("id")) : { id: asked, query: asked, pin: params.has("pin") ? { [params.get("pin")]: 1 } : undefined };
  if (!old) throw new Refusal("NOT_FOUND", `there is no rule “${params.get("id")}”.`);
  const id = input(old.id, { readonly: editing }), query = input(old.query), category = input(old.category), redirect = input(old.redirect);
  const match = select([["exact", "Is exactly that"], ["contains", "Contains those words"]], old.match);
  const start = timeBox(old.start), end = timeBox(old.end), variant = input(old.variant);
  const share = input(old.share && +(100 * old.share).toFixed(6), { type: "number", min: 0, max: 100, step: "any" });
  const unlearnt = check("Rank with no learning", { checked: old.learning === false });
  const pickers = await Promise.all(Object.entries(EFFECTS).map(async ([key, words]) => [key, await picker(...words, old[key], key === "pin")]));
  const shown = h("div");

  async function submit(pressed) {
    if (!id.value.trim()) return complain(id, "give the rule a name.");
    const unfinished = [start, end].find(({ control }) => control.validity.badInput);
    if (unfinished) return complain(unfinished.control, "give both a date and a time.");
    const record = {
      id: editing ? old.id : id.value.trim(), query: query.value.trim(), match: match.value, category: category.value.trim(),
      start: start.value(), end: end.value(), redirect: redirect.value.trim(), learning: !unlearnt.control.checked,
      variant: variant.value.trim(), share: share.value / 100, ...Object.fromEntries(pickers.map(([key, each]) => [key, each.value()])),
    };
    if (pressed?.value === "preview") return preview(shown, { query: record.query, rule: record });
    const other = !editing && (await saved(record.id));
    if (other && !(await confirmed(["Replace the rule “", text(other.id), "”?"], h("p", {}, `That name is in use, by a rule that ${effects(other)}.`), "Replace"))) return;
    await call("UpsertRules", { rules: [record] });
    toast("Saved. The next search has it.");
    go("rules");
  }

  const actions = [h("button", { class: "primary" }, "Save"), h("button", { value: "preview" }, "Preview"), h("a", { href: link("rules") }, "Cancel")];
  return [
    heading(editing ? "Edit a rule" : "Add a rule", "It applies when all of its conditions hold. With none, it always applies."),
    form({ submit, actions },
      panel("When", h("div", { class: "boxes" },
        box("Name", id), box("Search", query, "In any spelling, or its plural."), box("The shopper's search", match),
        box("Category", category, "A value that the page is filtered to."),
        box("Starts", start.control, "In your own time zone."), box("Ends", end.control))),
      panel("Then", pickers.map(([, each]) => each.node),
        h("details", { class: "effect", open: Boolean(old.redirect) }, h("summary", {}, "Redirect ", h("small", {}, "send shoppers to another page")),
          box("Address", redirect, "An http or https URL, or a /path.")),
        h("details", { class: "effect", open: Boolean(old.variant) || old.learning === false },
          h("summary", {}, "Experiment ", h("small", {}, "try it on some of the users")),
          h("div", { class: "boxes" }, box("Variant", variant, "Its name in Insights."), box("Share of users, in %", share)), unlearnt))),
    shown,
  ];
}
