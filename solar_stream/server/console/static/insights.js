// The insights view: what shoppers searched for in a period, and what came of it.

import { go, link } from "./address.js";
import { call, may } from "./api.js";
import { bars, interval, lines } from "./charts.js";
import { badge, empty, h, heading, panel, table, text, tile } from "./dom.js";
import { capital, compact, day, number, percent } from "./format.js";
import { select } from "./forms.js";

const DAY_MS = 86400000;
const PERIODS = [["1", "Today"], ["7", "Last 7 days"], ["30", "Last 30 days"], ["90", "Last 90 days"], ["365", "Last 365 days"]];
const RATES = { "No match": "no_match_rate", Click: "click_rate", Cart: "cart_rate", Purchase: "purchase_rate" };

const rate = (figures, name) => (figures.pages ? percent(figures[RATES[name]]) : "–");
const tried = ({ name }) => (may("search") ? h("a", { href: link("search", { q: name }) }, text(name)) : text(name));
const points = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;

function figuresTable(title, first, rows, rates, name = (row) => text(row.name)) {
  if (!rows.length) return h("p", { class: "faint" }, "None in this period.");
  return table(title, [first, ">Searches", ...rates.map((each) => `>${each}`)],
    rows.map((row) => [name(row), number(row.searches), ...rates.map((each) => rate(row, each))]));
}

function daily({ since, until, days }) {
  const dates = [];
  for (let time = Date.parse(since); time <= Date.parse(until); time += DAY_MS) dates.push(new Date(time).toISOString().slice(0, 10));
  const found = dates.map((date) => days.find((each) => each.name === date)), labels = dates.map(day);
  const series = Object.entries(RATES).map(([name, key]) => [name, found.map((each) => (each?.pages ? each[key] : null))]);
  return [
    h("div", { class: "pair" },
      panel("Searches a day", bars("Searches a day", labels, found.map((each) => each?.searches ?? 0), compact)),
      panel("What came of them", lines("Rates by day", labels, Object.fromEntries(series), (share) => `${+(100 * share).toFixed(1)}%`, 0.1))),
    h("details", { class: "panel" }, h("summary", {}, "Each day's figures"), figuresTable("Days", "Day", days, Object.keys(RATES))),
  ];
}

function verdict({ low, high }) {
  if (high - low >= 2) return badge("Too few users");
  return low > 0 ? badge("Higher", "good") : high < 0 ? badge("Lower", "bad") : badge("May be chance");
}

function variants({ variants: arms, differences }) {
  const known = differences.filter(({ low, high }) => high - low < 2);
  const reach = Math.max(0.01, ...known.flatMap(({ low, high }) => [-low, high]));
  const rows = differences.map((each) => [
    [text(each.variant), " against ", text(each.baseline)], capital(each.rate), verdict(each), points(each.difference),
    known.includes(each) && `${points(each.low)} to ${points(each.high)}`, interval(each, reach),
  ]);
  return rows.length > 0 && panel("Variants",
    figuresTable("Variants", "Variant", arms, Object.keys(RATES)),
    table("Differences", ["Comparison", "Rate", "Verdict", ">Points", ">95% interval", "Around zero"], rows));
}

export async function insights(params) {
  const [days] = PERIODS.find(([each]) => each === params.get("days")) ?? PERIODS[1];
  const found = await call("GetInsights", { since: new Date(Date.now() - (days - 1) * DAY_MS).toISOString() });
  const period = select(PERIODS, days, { "aria-label": "Period", "data-first": params.has("days"), onchange: () => go("insights", { days: period.value }) });
  const title = heading("Insights", `${day(found.since)} to ${day(found.until)}, in whole days of UTC.`, period), { overall } = found;
  if (!overall.searches) {
    return [title, empty("No searches in this period", h("p", {}, "Have your shop's searches tracked, and send their clicks. Or import a log with ", h("code", {}, "solar-stream import-events"), "."))];
  }
  const note = overall.pages ? `of ${number(overall.pages)} tracked` : "needs tracked searches";
  const fixing = h("p", { class: "faint" }, "Try one, and then add a synonym or a rule.");
  return [
    title,
    h("div", { class: "tiles" }, tile("Searches", number(overall.searches), "and pages of listings"), Object.keys(RATES).map((name) => tile(name, rate(overall, name), note))),
    daily(found),
    h("div", { class: "pair" },
      panel("Searches with no match", fixing, figuresTable("No match", "Search", found.no_match, ["No match"], tried)),
      panel("Searches with no click", fixing.cloneNode(true), figuresTable("No click", "Search", found.no_click, [], tried))),
    panel("Top searches", figuresTable("Top searches", "Search", found.top_queries, Object.keys(RATES), tried)),
    variants(found),
    found.listings.length > 0 && panel("Top listings", figuresTable("Listings", "Listing", found.listings, ["Click", "Cart", "Purchase"])),
  ];
}
