// Signs in, and draws the view that the URL names.

import { here, link } from "./address.js";
import { Refusal, forgetKey, hasKey, may, refresh, server, session, signIn, watch } from "./api.js";
import { catalog } from "./catalog.js";
import { button, empty, fill, h, text } from "./dom.js";
import { box, form, input } from "./forms.js";
import { health } from "./health.js";
import { insights } from "./insights.js";
import { loader } from "./loading.js";
import { product } from "./product.js";
import { rule } from "./rule.js";
import { rules } from "./rules.js";
import { search } from "./search.js";
import { synonyms } from "./synonyms.js";

// `right` is what a view needs. One with a `parent` is reached from that one.
const VIEWS = {
  search: { title: "Search", right: "search", draw: search },
  insights: { title: "Insights", right: "insights", draw: insights },
  rules: { title: "Rules", right: "catalog", draw: rules },
  rule: { title: "Rule", right: "catalog", draw: rule, parent: "rules" },
  synonyms: { title: "Synonyms", right: "catalog", draw: synonyms },
  catalog: { title: "Catalog", right: "catalog", draw: catalog },
  product: { title: "Product", right: "catalog", draw: product, parent: "catalog" },
  health: { title: "Health", draw: health },
};
const main = document.querySelector("main"), nav = document.querySelector("nav"), account = document.getElementById("account");
const allowed = ({ right }) => !right || may(right);

function signInForm(problem) {
  const key = input("", { type: "password" });
  async function submit() {
    try {
      await signIn(key.value.trim());
    } catch (error) {
      key.value = "";
      throw error.code === "UNAUTHENTICATED" ? new Refusal(error.code, "that key is wrong, or has been removed.") : error;
    }
    await show();
  }
  forgetKey();
  fill(nav);
  fill(account);
  return h("div", { class: "panel sign-in" }, h("h1", {}, "Sign in"), problem && h("p", { class: "error" }, problem),
    form({ submit, about: key, actions: h("button", { class: "primary" }, "Sign in") },
      box("API key", key, ["One that ", h("code", {}, "solar-stream add-key"), " made. This tab keeps it until it is closed."])));
}

function drawHeader(current) {
  const listed = Object.entries(VIEWS).filter(([, view]) => !view.parent && allowed(view));
  fill(nav, listed.map(([name, { title }]) => h("a", { href: link(name), "aria-current": name === current && "page" }, title)));
  const signOut = () => {
    forgetKey();
    show();
  };
  fill(account, session.key && [text(session.key), button("Sign out", signOut, { class: "quiet" })]);
}

const load = loader(main, async () => {
  try {
    await refresh();
  } catch (error) {
    if (error.code === "UNAUTHENTICATED") return signInForm(hasKey() && "The key no longer works.");
    throw error;
  }
  const { name: asked, params } = here();
  const name = Object.hasOwn(VIEWS, asked) ? asked : may("search") ? "search" : ["catalog", "insights"].find(may) ?? "health";
  const view = VIEWS[name];
  if (name !== asked) history.replaceState(null, "", link(name));
  document.title = `${view.title} · solar-stream`;
  drawHeader(view.parent ?? name);
  if (allowed(view)) return view.draw(params);
  return [h("h1", {}, view.title), empty("This key does not allow that", h("p", {}, `It takes a key with the right “${view.right}”.`))];
});

async function show() {
  await load();
  (main.querySelector("[data-first], .sign-in input") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

document.getElementById("skip").addEventListener("click", () => main.focus());
addEventListener("hashchange", show);
server.addEventListener("refused", show);
show();
watch();
