// How a product is shown, wherever it is listed.

import { link } from "./address.js";
import { may, session } from "./api.js";
import { button, empty, h, text } from "./dom.js";
import { number, price } from "./format.js";

export const titleOf = (hit) => hit.title.join("") || hit.id;

// Every second part of a title is a match.
export const title = (hit) => text(hit.title.join("") ? hit.title.map((part, n) => (n % 2 ? h("mark", {}, part) : part)) : hit.id);

export function cost(hit) {
  const amount = hit.fields[session.price];
  return typeof amount === "number" && h("span", { class: "price" }, price(amount));
}

const textsIn = (value) => (value && typeof value === "object" ? Object.values(value).flatMap(textsIn) : [value]);
const isAllowed = (url) => /^https?:\/\//i.test(url) && URL.canParse(url) && session.image_origins.includes(new URL(url).origin);

// The product's image if the operator allows its site, and otherwise its initials.
export function picture(hit) {
  const words = titleOf(hit).match(/\p{L}+/gu) ?? [];
  const initials = h("span", { class: "picture", "aria-hidden": "true" }, words.slice(0, 2).map((word) => [...word][0]).join("").toUpperCase());
  initials.style.setProperty("--hue", [...titleOf(hit)].reduce((hue, letter) => (31 * hue + letter.codePointAt(0)) % 360, 0));
  const src = session.images.flatMap((name) => textsIn(hit.fields[name])).find(isAllowed);
  return src ? h("img", { class: "picture", src, alt: "", loading: "lazy", onerror: (event) => event.target.replaceWith(initials) }) : initials;
}

export const line = (hit, ...more) =>
  h("li", { class: "line" }, picture(hit), h("div", {}, title(hit), h("small", {}, text(hit.id))), more);

export function pages(page, last, turn) {
  const step = (label, to) => button(label, () => turn(to), { "data-key": label, disabled: to < 1 || to > last });
  return last > 1 && h("div", { class: "row pages" }, step("Previous", page - 1), `Page ${number(page)} of ${number(last)}`, step("Next", page + 1));
}

export const firstSteps = () => empty("This store has no products yet",
  h("ol", { class: "steps" },
    h("li", {}, "Import your shop's export: ", h("code", {}, "solar-stream import-products catalog.csv")),
    h("li", {}, "If you have a log of clicks, import that too: ", h("code", {}, "solar-stream import-events clicks.csv")),
    h("li", {}, "Reload this page, and search as a shopper would.")),
  may("catalog") && h("a", { class: "button primary", href: link("product") }, "Or add one product by hand"));
