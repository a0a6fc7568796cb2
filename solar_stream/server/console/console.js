// Asks again every second, so that the page shows the ranking as it learns.

import { plot } from "./charts.js";
import { byId, html } from "./dom.js";
import MATCHERS from "./matchers.js";

const HITS = 7, MOVE_SHOWN_MS = 8000;
// Each column's title, what it shows, and whether it is of a matcher that can be switched off.
const COLUMNS = { ranked: ["Ranked", "what Search returns", false], ...MATCHERS };
const ALWAYS = Object.entries(COLUMNS).filter(([, [, , optional]]) => !optional).map(([name]) => name);

let key = sessionStorage.getItem("key") ?? "";
let searches = 0, drawn = "", failure = "";
let shown = ALWAYS;
let before = { query: "", ids: [] };
const moves = new Map();

async function call(name, request) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  const reply = await fetch(`v1/${name}`, { method: "POST", headers, body: JSON.stringify(request) });
  const answer = await reply.json();
  if (reply.status === 401 || reply.status === 403) byId("sign-in").hidden = false;
  if (!reply.ok) throw new Error(answer.message);
  return answer;
}

function say(text, bad = false) {
  byId("message").textContent = text;
  byId("message").className = bad ? "bad" : "";
}

// Runs what a person asked for, and says how it went.
async function attempt(work) {
  try {
    say((await work()) ?? "");
  } catch (error) {
    say(error.message, true);
  }
}

function noteMoves(query, ids) {
  if (query !== before.query) moves.clear();
  else ids.forEach((id, rank) => {
    const was = before.ids.indexOf(id);
    if (was !== rank) moves.set(id, { by: was < 0 ? "new" : was - rank, at: Date.now() });
  });
  for (const [id, { at }] of moves) if (Date.now() - at > MOVE_SHOWN_MS) moves.delete(id);
  before = { query, ids };
}

function badge({ by }) {
  const text = by === "new" ? by : `${by > 0 ? "▲" : "▼"} ${Math.abs(by)}`;
  return html("span", { class: by < 0 ? "move down" : "move up" }, text);
}

function explanation(hit) {
  const names = [...new Set([...Object.keys(COLUMNS), ...Object.keys(hit.explanation).sort()])];
  const parts = names.filter((name) => name in hit.explanation).map((name) =>
    html("span", {}, `${name.replaceAll("_", " ")} `, html("b", {}, hit.explanation[name].toFixed(2))));
  return html("span", { class: "why" }, ...parts);
}

function row(query, hit, ranked) {
  const fields = Object.entries(hit.fields ?? {}).map(([name, value]) => `${name}: ${JSON.stringify(value)}`);
  const button = html("button", { type: "button", "data-id": hit.id, title: ["Record a click", ...fields].join("\n").slice(0, 600) },
    html("bdi", { class: "title" }, hit.title || hit.id),
    html("span", { class: "score" }, ranked && moves.has(hit.id) ? badge(moves.get(hit.id)) : "", hit.score.toFixed(2)),
    html("bdi", { class: "id" }, hit.id),
    ranked ? explanation(hit) : "");
  button.addEventListener("click", () => attempt(async () => {
    await call("RecordEvents", { events: [{ query, products: [hit.id] }] });
    return `Recorded a click on ${hit.id} for “${query}”.`;
  }));
  return html("li", {}, button);
}

function draw(query, columns, responses) {
  const state = JSON.stringify([query, columns, responses, [...moves]]);
  if (state === drawn) return;
  drawn = state;
  const focused = document.activeElement.dataset.id, within = document.activeElement.closest("section")?.id;
  byId("results").replaceChildren(...columns.map((name, column) => {
    const [title, meaning] = COLUMNS[name], hits = responses[column]?.hits ?? [];
    return html("section", { id: name },
      html("h2", {}, `${title} `, html("small", {}, meaning)),
      hits.length
        ? html("ol", {}, ...hits.map((hit) => row(query, hit, name === "ranked")))
        : html("p", { class: "none" }, query ? "No hits." : column ? "" : "Type a query. Click a hit to teach it."));
  }));
  if (focused) [...byId(within).querySelectorAll("button")].find((each) => each.dataset.id === focused)?.focus();
}

async function search() {
  const query = byId("query").value.trim(), mine = ++searches, columns = shown;
  const requests = columns.map((name) =>
    ({ query, k: HITS, ...(name === "ranked" ? { explain: true } : { matchers: [name] }) }));
  const { responses } = query ? await call("BatchSearch", { requests }) : { responses: [] };
  if (mine !== searches) return;
  noteMoves(query, (responses[0]?.hits ?? []).map((hit) => hit.id));
  draw(query, columns, responses);
}

async function showStatus() {
  const status = await call("GetStatus", {}), count = (number) => Number(number).toLocaleString("en");
  byId("totals").textContent = `${count(status.products)} products · ${count(status.events)} events`;
  byId("warnings").replaceChildren(...status.warnings.map((warning) => html("li", {}, warning)));
  shown = [...ALWAYS, ...status.builds.map((build) => build.matcher), ...(status.encoder ? ["semantic"] : [])];
  plot(status.chunks);
}

// Each on its own, because status is slow in an outage and Search is not.
async function keep(work) {
  try {
    if (!document.hidden) await work();
    if (failure === work.name) {
      failure = "";
      say("");
    }
  } catch (error) {
    failure = work.name;
    say(error.message, true);
  }
  setTimeout(keep, 1000, work);
}

function onSubmit(id, work) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(() => work(event.target));
  });
}

byId("query").addEventListener("input", () => attempt(search));
onSubmit("search", search);
onSubmit("sign-in", async (form) => {
  sessionStorage.setItem("key", (key = byId("key").value.trim()));
  form.reset();
  form.hidden = true;
  await search();
});
onSubmit("add", async (form) => {
  const { id, title, fields } = Object.fromEntries(new FormData(form));
  await call("UpsertProducts", { products: [{ id, title, fields: JSON.parse(fields.trim() || "{}") }] });
  form.reset();
  byId("query").value ||= title;
  await search();
  return `Added ${id}.`;
});
keep(search);
keep(showStatus);
