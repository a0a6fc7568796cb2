// The search view. It redraws only when asked to, so that its list holds still while it is used.

import { link, remember } from "./address.js";
import { call, may, session } from "./api.js";
import { button, empty, h, heading, redraw, stillness, text } from "./dom.js";
import { facets, filtersOf } from "./facets.js";
import { count, label } from "./format.js";
import { check, input, select } from "./forms.js";
import { card, matchersLists, shownFields } from "./hits.js";
import { afterPause, loader } from "./loading.js";
import { firstSteps, pages } from "./products.js";

function sorts() {
  const numbers = session.fields.filter((field) => field.type === "number" && field.filtered && field.returned);
  const both = numbers.flatMap(({ name }) => [[`${name}:asc`, `${label(name)}, lowest first`], [`${name}:desc`, `${label(name)}, highest first`]]);
  return [["", "Most relevant first"], ...both, ["title:asc", "Title, A to Z"]];
}

function fieldChooser(changed) {
  const toggle = (name) => ({ target }) => {
    const others = shownFields().filter((each) => each !== name);
    localStorage.setItem("fields", JSON.stringify(target.checked ? [...others, name] : others));
    changed();
  };
  const names = session.fields.filter((field) => field.returned).map((field) => field.name);
  return h("details", {}, h("summary", {}, "Fields on each card"),
    names.map((name) => check(text(label(name)), { checked: shownFields().includes(name), onchange: toggle(name) })));
}

const remedies = (query) => may("catalog") && [
  h("a", { class: "button", href: link("synonyms", { typed: query }) }, "Add a synonym"),
  h("a", { class: "button", href: link("rule", { query }) }, "Add a rule"),
];

function summary(result, query) {
  const corrections = Object.entries(result.corrections).map(([typed, meant]) => ` “${typed}” was read as “${meant}”.`);
  return h("p", { class: "summary", role: "status" },
    h("strong", {}, query ? count(result.total, "match", "matches") : count(result.total, "product")),
    query ? [" for “", text(query), "”."] : ", as a page with no search lists them.", corrections,
    query && !result.total && " A strict search shows nothing.",
    result.rules.length > 0 && [" Rules that apply: ", text(result.rules.join(", ")), "."],
    result.redirect && [" Shoppers are sent to ", h("code", {}, result.redirect), "."]);
}

export function search(params) {
  const title = heading("Search", "See what a shopper sees, and why. Searches here are not counted or learnt.");
  if (session.empty) return [title, firstSteps()];
  const results = h("div", { class: "results" }), filters = h("div", { class: "stack" });

  const load = loader(results, async (isLatest) => {
    const query = (params.get("q") ?? "").trim(), page = Number(params.get("page")) || 1;
    const request = { query, page, sort: params.get("sort") ?? "", ...filtersOf(params) };
    const [learnt, unlearnt] = await Promise.all([
      call("search", request),
      params.has("compare") && call("search", { ...request, facets: [], learning: false }),
    ]);
    await stillness();
    if (isLatest()) redraw(filters, facets(learnt, params, change));
    const again = button("Show the new order", load, { class: "primary floating", hidden: true });
    const list = (result, name, onTaught) => h("section", { "aria-label": name },
      h("h2", { class: unlearnt ? "" : "for-readers" }, name),
      result.hits.length
        ? h("ol", { class: "cards" }, result.hits.map((hit, n) => card(hit, (page - 1) * result.page_size + n + 1, query, onTaught)))
        : empty("Nothing was found", h("p", {}, "Try other words, or fewer filters.")));
    return [
      h("div", { class: "bar" }, summary(learnt, query), query && h("div", { class: "row" }, again, remedies(query))),
      h("div", { class: unlearnt ? "pair" : "" },
        list(learnt, "With learning", () => (again.hidden = false)), unlearnt && list(unlearnt, "With no learning")),
      pages(page, learnt.last_page, async (to) => {
        await change(() => params.set("page", to));
        scrollTo(0, 0);
      }),
      query && matchersLists(query),
    ];
  });

  function change(edit, step = true) {
    params.delete("page");
    edit();
    for (const [key, value] of [...params]) if (!value) params.delete(key, value);
    remember(params, step);
    return load();
  }

  const typed = afterPause(() => box.isConnected && change(() => params.set("q", box.value), false));
  const box = input(params.get("q"), {
    type: "search", "aria-label": "Search", placeholder: "Search as a shopper would", "data-first": true, oninput: typed,
  });
  const order = select(sorts(), params.get("sort"), { "aria-label": "Order", onchange: () => change(() => params.set("sort", order.value)) });
  const compare = check("Compare with no learning", {
    role: "switch", checked: params.has("compare"), onchange: ({ target }) => change(() => params.set("compare", target.checked ? 1 : "")),
  });
  const onsubmit = (event) => {
    event.preventDefault();
    typed.now();
  };
  load();
  return [
    title,
    h("form", { class: "toolbar", role: "search", onsubmit }, box, order, compare),
    h("div", { class: "beside" },
      h("details", { class: "filters", open: matchMedia("(min-width: 900px)").matches }, h("summary", {}, "Filters"), filters, fieldChooser(load)),
      results),
  ];
}
