// The catalog view: its products, and how each field is used.

import { link, remember } from "./address.js";
import { call, session } from "./api.js";
import { h, heading, panel, table, text } from "./dom.js";
import { capital, count, value } from "./format.js";
import { input } from "./forms.js";
import { afterPause, loader } from "./loading.js";
import { cost, firstSteps, line, pages, titleOf } from "./products.js";

function fields() {
  const rows = session.fields.map((field) =>
    [text(field.name), capital(field.type), field.searched ? `Yes, weight ${field.weight}` : "No", value(field.filtered), value(field.returned)]);
  return panel("Fields",
    h("p", { class: "faint" }, "Types are inferred from the products. ", h("code", {}, "solar-stream set-field"), " changes how a field is used."),
    table("Fields", ["Field", "Type", "Searched", "In filters", "Shown to shoppers"], [["title", "Text", "Yes, weight 2", "No", "Yes"], ...rows]));
}

export function catalog(params) {
  const title = heading("Catalog", "A change here is in the very next search.", h("a", { class: "button primary", href: link("product") }, "Add a product"));
  if (session.empty) return [title, firstSteps()];
  const list = h("div", { class: "stack" });

  function turn(page) {
    if (!list.isConnected) return;
    params = new URLSearchParams({ q: finder.value, page: page > 1 ? page : "" });
    remember(params);
    load();
  }

  const load = loader(list, async () => {
    const page = Number(params.get("page")) || 1, found = await call("find", { query: params.get("q") ?? "", page });
    const edit = (hit) => h("a", { href: link("product", { id: hit.id }), "aria-label": `Edit ${titleOf(hit)}` }, "Edit");
    return [
      h("p", { class: "faint", role: "status" }, count(found.total, "product")),
      h("ul", { class: "lines" }, found.hits.map((hit) => line(hit, cost(hit), edit(hit)))),
      pages(page, found.last_page, turn),
    ];
  });
  const finder = input(params.get("q"), {
    type: "search", "aria-label": "Find a product", placeholder: "Find by title, id or code", "data-first": true, oninput: afterPause(() => turn(1)),
  });
  load();
  return [title, panel("Products", finder, list), fields()];
}
