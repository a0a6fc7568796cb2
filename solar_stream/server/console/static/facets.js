// The filters beside a search. A URL has f.brand=Acme for a value, and min.price=20 for a bound.

import { session } from "./api.js";
import { button, h, text } from "./dom.js";
import { label, number, value } from "./format.js";
import { check, input } from "./forms.js";

const FIRST = 8;
const expanded = new Set();

const priced = () => session.fields.filter((field) => field.name === session.price && field.filtered).map((field) => field.name);
const isFilter = (key) => /^(f|min|max)\./.test(key);

export function filtersOf(params) {
  const given = [...params].filter(([key]) => isFilter(key)).map(([key, each]) => [...key.split(/\.(.*)/s, 2), each]);
  return {
    facets: [...session.facets, ...priced()],
    chosen: given.filter(([kind]) => kind === "f").map(([, name, each]) => [name, each]),
    bounds: given.filter(([kind]) => kind !== "f").map(([side, name, each]) => [name, side, each]),
  };
}

function values(name, counted, params, change) {
  const key = `f.${name}`, chosen = params.getAll(key);
  const missing = chosen.filter((each) => !counted.some(([own]) => String(own) === each)).map((each) => [each, 0]);
  const items = [...missing, ...counted].map(([each, total], place) => {
    const own = String(each), checked = chosen.includes(own);
    const onchange = () => change(() => (params.has(key, own) ? params.delete(key, own) : params.append(key, own)));
    const item = check([text(value(each)), h("small", {}, number(total))], { checked, onchange, "data-key": `${key} ${own}` });
    item.hidden = place >= FIRST && !checked && !expanded.has(name);
    return item;
  });
  const hidden = items.filter((item) => item.hidden);
  const more = hidden.length > 0 && button("Show more", () => {
    expanded.add(name);
    for (const item of hidden) item.hidden = false;
    hidden[0].control.focus();
    more.remove();
  }, { class: "quiet" });
  return items.length > 0 && h("fieldset", {}, h("legend", {}, label(name)), items, more);
}

function range(name, ends, params, change) {
  const bound = (side, words, end) => input(params.get(`${side}.${name}`), {
    type: "number", step: "any", placeholder: end, "aria-label": `${words} ${name}`, "data-key": side,
    onchange: ({ target }) => change(() => params.set(`${side}.${name}`, target.value && Number(target.value))),
  });
  return h("fieldset", {}, h("legend", {}, label(name)),
    h("div", { class: "range" }, bound("min", "Lowest", ends?.[0]), "to", bound("max", "Highest", ends?.[1])));
}

// `change` takes a function that edits the params, and searches again.
export function facets(result, params, change) {
  const used = [...params.keys()].filter(isFilter);
  return [
    session.facets.map((name) => values(name, result.facets[name], params, change)),
    priced().map((name) => range(name, result.ranges[name], params, change)),
    used.length > 0 && button("Clear the filters", () => change(() => used.forEach((key) => params.delete(key)))),
  ];
}
