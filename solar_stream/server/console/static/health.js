// The health view. It asks for the status again for as long as it is open.

import { call } from "./api.js";
import { lines } from "./charts.js";
import { badge, h, heading, panel, table, text, tile } from "./dom.js";
import { age, compact, count, message, number, percent } from "./format.js";
import { loader } from "./loading.js";

const EVERY_MS = 2000, KEPT = 150, BEHIND = 1000, LEVEL = 0.002;

// The server's warnings name their remedies. These are the things that it only counts.
function advice(status) {
  const rejected = Number(status.rejected_events) + Number(status.rejected_products);
  const waiting = Number(status.events_lag) + Number(status.products_lag);
  return [
    ...status.warnings,
    rejected > 0 && `the log holds ${count(rejected, "bad record")}. \`solar-stream rejected\` says what is wrong with each.`,
    waiting > BEHIND && `the index is ${count(waiting, "record")} behind. If that does not fall, start \`solar-stream worker indexer\` on this host.`,
    status.unknown_share > 0.2 && `${percent(status.unknown_share)} of recent events name no known product. Send the catalog's ids or SKUs.`,
  ].filter(Boolean);
}

function learning({ queries, serving, words }) {
  if (!Number(queries)) return panel("Is learning ahead of words alone?", h("p", {}, "Not checked yet. That takes a few hundred searches with clicks. Until then, words lead."));
  const lead = serving - words, score = (name, value) => h("div", { class: "score" }, name, h("meter", { value, "aria-label": name }), value.toFixed(3));
  return panel("Is learning ahead of words alone?",
    h("p", {}, lead > LEVEL ? badge("Ahead", "good") : lead < -LEVEL ? badge("Behind", "bad") : badge("Level"), ` on ${count(queries, "recent search", "recent searches")} that it had not learnt.`),
    score("With learning", serving), score("Words alone", words),
    h("p", { class: "faint" }, "The score is nDCG@10, which is 1 if what shoppers chose always came first."));
}

function chunks(all) {
  const state = (chunk) => (chunk.serving ? badge("In search", "good") : badge(Number(chunk.generation) ? "Behind" : "Untrained", "warn"));
  return panel("Workers and checkpoints", h("p", { class: "faint" }, "The model is learnt in parts, called chunks. Each needs a worker."),
    table("Chunks", ["Chunk", "State", "Worker", ">Events learnt", ">Lag", ">Accuracy", "Checkpoint"], all.map((chunk) => [
      chunk.chunk, state(chunk), chunk.worker ? text(chunk.worker) : badge("None", "warn"), number(chunk.events_learnt), number(chunk.lag),
      percent(chunk.accuracy), chunk.checkpoint_time ? age(chunk.checkpoint_time) : "None",
    ])));
}

function optional({ builds, encoder, vectors_lag }) {
  const built = (build) => (Number(build.generation) ? `Built ${age(build.checkpoint_time)}, and ${count(build.lag, "event")} behind` : "Not built yet");
  const rows = [...builds.map((build) => [build.matcher, built(build)]), ...(encoder ? [["semantic", `${count(vectors_lag, "product")} to encode`]] : [])];
  return rows.length > 0 && panel("Optional matchers", table("Optional matchers", ["Matcher", "State"], rows));
}

export function health() {
  const view = h("div", { class: "stack live" }), samples = [];
  const load = loader(view, async () => {
    const status = await call("GetStatus"), warnings = advice(status);
    const lag = Math.max(0, ...status.chunks.map((chunk) => Number(chunk.lag))), working = status.chunks.filter((chunk) => chunk.worker).length;
    const sample = { time: new Date().toLocaleTimeString("en"), lag, index: Number(status.events_lag) };
    samples.push(...(samples.length ? [sample] : [sample, sample])); // A line takes two points.
    samples.splice(0, samples.length - KEPT);
    const series = { "To learn": samples.map((each) => each.lag), "To count": samples.map((each) => each.index) };
    return [
      warnings.length
        ? panel("Needs attention", h("ul", { class: "warnings" }, warnings.map((each) => h("li", {}, message(each)))))
        : h("p", { class: "panel" }, badge("Healthy", "good"), " Nothing needs attention."),
      h("div", { class: "tiles" },
        tile("Products", number(status.products), `${count(status.products_lag, "change")} to index`),
        tile("Events", number(status.events), `on the ${status.log} log`),
        tile("Lag", number(lag), "events yet to learn"),
        tile("Workers", `${working} of ${status.chunks.length}`, "chunks have one")),
      h("div", { class: "pair" }, learning(status.ranker_check), panel("Lag, in events", lines("Lag over time", samples.map((each) => each.time), series, compact, 10))),
      status.chunks.length > 0 && chunks(status.chunks), optional(status),
    ];
  });
  // Redrawing would take the focus from a table, or lose a selection that is being copied.
  const inUse = () => view.contains(document.activeElement) || !getSelection().isCollapsed;
  async function keep() {
    if (!document.hidden && !inUse()) await load();
    setTimeout(() => view.isConnected && keep(), EVERY_MS);
  }
  load().then(() => setTimeout(keep, EVERY_MS));
  return [heading("Health", "How this host's index and the learning are keeping up."), view];
}
