// The list of rules.

import { link } from "./address.js";
import { attempt, call } from "./api.js";
import { badge, button, confirmed, empty, h, heading, text, toast } from "./dom.js";
import { capital, count, moment } from "./format.js";
import { input } from "./forms.js";
import { loader } from "./loading.js";

const LISTED = 100;

function state({ start, end }) {
  if (end && Date.parse(end) <= Date.now()) return badge("Ended");
  return start && Date.parse(start) > Date.now() ? badge("Scheduled", "warn") : badge("Active", "good");
}

export function effects(rule) {
  const which = (chosen) => (typeof chosen === "string" ? `products with ${chosen}` : count(Object.keys(chosen).length, "product"));
  return [
    ...Object.entries({ pin: "pins", hide: "hides", boost: "boosts", bury: "buries" }).map(([key, verb]) => rule[key] && `${verb} ${which(rule[key])}`),
    rule.redirect && `sends shoppers to ${rule.redirect}`,
    rule.learning === false && "switches learning off",
  ].filter(Boolean).join(", ") || "changes nothing";
}

const conditions = (rule) => [
  rule.query ? `searches ${rule.match === "contains" ? "that contain" : "for"} “${rule.query}”` : "every search and listing",
  rule.category && `in “${rule.category}”`,
  rule.variant && `for ${rule.share ? `${+(100 * rule.share).toFixed(2)}% of users, as ` : ""}the variant “${rule.variant}”`,
  rule.start && `from ${moment(rule.start)}`,
  rule.end && `until ${moment(rule.end)}`,
].filter(Boolean).join(" ");

export function rules() {
  const list = h("div", { class: "stack" }), narrow = input("", { type: "search", "aria-label": "Find a rule", placeholder: "Find a rule", oninput: () => load() });
  const remove = attempt(async (rule) => {
    if (!(await confirmed(["Remove the rule “", text(rule.id), "”?"], h("p", {}, `It ${effects(rule)}.`), "Remove"))) return;
    await call("RemoveRules", { ids: [rule.id] });
    toast("Removed.");
    await load();
  });
  const item = (rule) => h("li", { class: "panel rule-item" },
    h("div", {}, h("div", { class: "row" }, h("h2", {}, text(rule.id)), state(rule)), h("p", {}, `${capital(effects(rule))}.`), h("p", { class: "faint" }, `On ${conditions(rule)}.`)),
    h("div", { class: "row" }, h("a", { class: "button", href: link("rule", { id: rule.id }) }, "Edit"), button("Remove", () => remove(rule))));
  const load = loader(list, async () => {
    const all = (await call("ListRules")).rules, found = all.filter((rule) => Object.values(rule).join(" ").toLowerCase().includes(narrow.value.trim().toLowerCase()));
    narrow.hidden = !all.length;
    if (!all.length) return empty("No rules yet", h("p", {}, "Pin a product for a search, hide what is sold out, or schedule a promotion."));
    return [h("ul", { class: "stack" }, found.slice(0, LISTED).map(item)), h("p", { class: "faint" }, `${Math.min(found.length, LISTED)} of ${count(all.length, "rule")}.`)];
  });
  load();
  return [heading("Rules", "Overrule the ranking for a search, a category or a time.", h("a", { class: "button primary", href: link("rule") }, "Add a rule")), narrow, list];
}
