// The filters beside a search. A URL has f.brand=Acme for a value, and min.price=20 for a bound.

import { session } from "./api.js";
import { button, h, text } from "./dom.js";
import { label, number, value } from "./format.js";
import { check, input } from "./forms.js";

const FIRST = 8, MOST = 40;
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

const above = (path) => path.split(" > ").slice(0, -1).join(" > ");

// Any number of a facet's values can be chosen.
function flat(key, counted, params) {
  const missing = params.getAll(key).filter((each) => !counted.some(([own]) => String(own) === each)).map((each) => [each, 0]);
  return [...missing, ...counted].map(([each, total]) => {
    const own = String(each), toggle = () => (params.has(key, own) ? params.delete(key, own) : params.append(key, own));
    return { own, name: value(each), total, checked: params.has(key, own), toggle, depth: 0 };
  });
}

// One category is chosen at a time, and those below it are then offered.
function tree(key, counted, params, parent = "", depth = 0) {
  return counted.filter(([own]) => above(own) === parent).flatMap(([own, total]) => {
    const checked = `${params.get(key)} > `.startsWith(`${own} > `), toggle = () => params.set(key, checked ? parent : own);
    const item = { own, name: own.split(" > ").at(-1), total, checked, toggle, depth };
    return checked ? [item, ...tree(key, counted, params, own, depth + 1)] : [item];
  });
}

function values(name, counted, params, change) {
  const key = `f.${name}`, choices = (session.trees.includes(name) ? tree : flat)(key, counted, params);
  const items = choices.filter(({ checked }, place) => checked || place < MOST).map(({ own, checked, toggle, depth, ...shown }, place) => {
    const item = check([text(shown.name), h("small", {}, number(shown.total))], { checked, onchange: () => change(toggle), "data-key": `${key} ${own}` });
    item.style.marginLeft = `${14 * depth}px`;
    item.hidden = place >= FIRST && !checked && !depth && !expanded.has(name);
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
