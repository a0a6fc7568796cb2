// Only the two hosts below differ from a page that is written for Algolia.

import config from "./config.js";
import insightsClient from "./node_modules/search-insights/dist/search-insights-browser.mjs";

const { host, protocol } = new URL(config.server);
const hosts = [{ url: host, protocol: protocol.slice(0, -1), accept: "readWrite" }];
const searchClient = window["algoliasearch/lite"].liteClient("shop", config.key, { hosts });
const insights = { insightsClient, insightsInitParams: { host: config.server, useCookie: false } };

const search = instantsearch({ indexName: "products", searchClient, insights, routing: true });
const { widgets } = instantsearch;
const money = new Intl.NumberFormat("en", { style: "currency", currency: "EUR" });

function card(hit, { html, components, sendEvent }) {
  const buy = (event) => {
    event.stopPropagation();
    sendEvent("conversion", hit, "Bought", { eventSubtype: "purchase" });
    document.getElementById("said").textContent = `Bought: ${hit.title}`;
  };
  return html`<article data-id=${hit.objectID} data-colour=${hit.colour}>
    <svg viewBox="0 0 200 110" aria-hidden="true">
      <circle cx="150" cy="32" r="13" />
      <path d="M0 110 62 30l34 44 22-24 60 60z" />
      <path d="M40 110l70-46 90 46z" />
    </svg>
    <p class="brand">${hit.brand} ${hit.sale && html`<b>Sale</b>`}</p>
    <h3>${components.Highlight({ hit, attribute: "title" })}</h3>
    <footer><span class="price">${money.format(hit.price)}</span><button onClick=${buy}>Buy</button></footer>
  </article>`;
}

search.addWidgets([
  widgets.autocomplete({
    container: "#autocomplete",
    placeholder: "Try “red rain jacket”",
    showQuerySuggestions: { indexName: "products_query_suggestions" },
  }),
  widgets.searchBox({ container: "#query" }),
  widgets.configure({ hitsPerPage: 12 }),
  widgets.hierarchicalMenu({ container: "#categories", attributes: ["category.lvl0", "category.lvl1"] }),
  widgets.refinementList({ container: "#brands", attribute: "brand", searchable: true }),
  widgets.rangeInput({ container: "#price", attribute: "price" }),
  widgets.toggleRefinement({ container: "#sale", attribute: "sale", templates: { labelText: "On sale" } }),
  widgets.clearRefinements({ container: "#clear" }),
  widgets.stats({ container: "#stats" }),
  widgets.sortBy({
    container: "#sort",
    items: [
      { label: "Best match", value: "products" },
      { label: "Lowest price", value: "products_price_asc" },
      { label: "Highest price", value: "products_price_desc" },
    ],
  }),
  widgets.hits({ container: "#hits", templates: { item: card } }),
  widgets.pagination({ container: "#pages" }),
]);
search.start();
