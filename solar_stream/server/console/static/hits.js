// A search's hits: each with its reasons, and one step further in, its numbers.

import { link } from "./address.js";
import { call, may, session } from "./api.js";
import { badge, h, text } from "./dom.js";
import { label, value } from "./format.js";
import { loader } from "./loading.js";
import { cost, picture, title } from "./products.js";
import { teaching } from "./teaching.js";

const LONGEST_VALUE = 200;
const KINDS = { words: "Words", shoppers: "Shoppers", rule: "Rule", order: "Order" };

export function shownFields() {
  const kept = JSON.parse(localStorage.getItem("fields"));
  return kept ?? session.facets.slice(0, 3);
}

function numbers(hit) {
  const rows = [["score", hit.score], ...Object.entries(hit.numbers)];
  return h("details", { class: "numbers" }, h("summary", {}, "Numbers"),
    h("dl", {}, rows.map(([name, each]) => h("div", {}, h("dt", {}, label(name)), h("dd", {}, each.toFixed(2))))));
}

function field(name, given) {
  const whole = value(given);
  return h("span", {}, `${label(name)} `, text(whole.length > LONGEST_VALUE ? `${whole.slice(0, LONGEST_VALUE)}…` : whole));
}

// With `onTaught`, it has the controls that steer this query.
export function card(hit, place, query, onTaught) {
  const fields = shownFields().filter((name) => hit.fields[name] != null);
  const steering = query && onTaught;
  return h("li", { class: "card", "data-id": hit.id },
    h("span", { class: "place" }, place), picture(hit),
    h("div", { class: "about" },
      h("div", { class: "name" }, h("h3", {}, title(hit)), hit.match === "none" && badge("Near miss"), cost(hit)),
      h("p", { class: "fields" }, text(hit.id), fields.map((name) => field(name, hit.fields[name])))),
    h("ul", { class: "reasons" }, hit.reasons.map(([kind, said]) => h("li", { class: kind }, h("b", {}, KINDS[kind]), h("span", {}, said)))),
    h("div", { class: "actions" },
      steering && may("events") && teaching(query, hit.id, onTaught),
      steering && may("catalog") && h("a", { href: link("rule", { query, pin: hit.id }) }, "Pin"),
      onTaught && may("catalog") && h("a", { href: link("product", { id: hit.id }) }, "Edit"),
      query && numbers(hit)));
}

// What each matcher would give alone. It is loaded when it is opened.
export function matchersLists(query) {
  const lists = h("div", { class: "columns" });
  const load = loader(lists, async () => {
    const requests = session.matchers.map(([name]) => ({ query, k: 8, matchers: [name], fields: {} }));
    const { responses } = await call("BatchSearch", { requests });
    return session.matchers.map(([name, heading, finds], n) => h("section", { "data-matcher": name },
      h("h3", {}, heading), h("small", {}, finds),
      responses[n].hits.length
        ? h("ol", {}, responses[n].hits.map((hit) => h("li", {}, text(hit.title || hit.id), " ", h("small", {}, hit.score.toFixed(2)))))
        : h("p", { class: "faint" }, "Nothing.")));
  });
  return h("details", { class: "panel", ontoggle: ({ target }) => target.open && load() }, h("summary", {}, "What each matcher finds alone"), lists);
}
