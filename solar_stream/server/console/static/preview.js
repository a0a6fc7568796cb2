// Shows a search as it is, beside what it would be with a change that is not saved.

import { call } from "./api.js";
import { badge, fill, h, panel, text } from "./dom.js";
import { count } from "./format.js";
import { line } from "./products.js";

function move(hit, place, before) {
  const was = before.hits.findIndex((each) => each.id === hit.id);
  return was < 0 ? badge("New", "good") : was !== place && badge(`${was > place ? "Up" : "Down"} ${Math.abs(was - place)}`, was > place ? "good" : "");
}

const side = (name, result, before) => h("section", { "aria-label": name },
  h("h3", {}, `${name}: ${count(result.total, "match", "matches")}`),
  result.redirect && h("p", {}, "Shoppers are sent to ", h("code", {}, result.redirect), "."),
  h("ol", { class: "lines" }, result.hits.map((hit, place) => line(hit, before && move(hit, place, before)))));

export async function preview(node, request) {
  const { before, after } = await call("preview", request);
  fill(node, panel(request.query ? ["Preview of “", text(request.query), "”"] : "Preview of the listing",
    h("div", { class: "pair" }, side("Now", before), side("With this change", after, before))));
  node.scrollIntoView({ block: "nearest" });
}
