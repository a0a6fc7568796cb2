// A line for each chunk, over the time that the page has been open.

import { byId, html, svg } from "./dom.js";

const WIDTH = 420, HEIGHT = 140, LEFT = 46, TOP = 8, BOTTOM = 20, KEPT = 300;
const samples = [];

const colour = (chunk) => `hsl(${(25 + chunk * 137.5) % 360} 62% 47%)`;
const percent = (share) => `${Math.round(100 * share)}%`;
const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;

function chart(name, value, top, label) {
  const now = samples.at(-1).time, span = Math.max(now - samples[0].time, 10);
  const x = (time) => WIDTH - 6 - ((now - time) / span) * (WIDTH - LEFT - 6);
  const y = (amount) => TOP + (1 - amount / top) * (HEIGHT - TOP - BOTTOM);
  const grid = [0, top / 2, top].flatMap((amount) => [
    svg("line", { x1: LEFT, x2: WIDTH - 6, y1: y(amount), y2: y(amount) }),
    svg("text", { x: LEFT - 6, y: y(amount) + 4, "text-anchor": "end" }, label(amount)),
  ]);
  const lines = samples.at(-1).chunks.map((last, chunk) => {
    const known = samples.filter(({ chunks }) => chunks[chunk]);
    const points = known.map(({ time, chunks }) => `${x(time)},${y(value(chunks[chunk]))}`);
    const title = svg("title", {}, `Chunk ${chunk}: ${label(value(last))}`);
    return svg("polyline", { points: [...points, points.at(-1)].join(" "), stroke: colour(chunk) }, title);
  });
  const frame = { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${name} of each chunk` };
  byId(name).replaceChildren(
    svg("svg", frame, ...grid, ...lines,
      svg("text", { x: LEFT, y: HEIGHT - 3 }, `${Math.round(span)} s ago`),
      svg("text", { x: WIDTH - 6, y: HEIGHT - 3, "text-anchor": "end" }, "now")),
  );
}

export function plot(chunks) {
  samples.push({ time: performance.now() / 1000, chunks });
  samples.splice(0, samples.length - KEPT);
  const lag = (chunk) => Number(chunk.lag);
  const most = Math.max(10, ...samples.map((sample) => Math.max(0, ...sample.chunks.map(lag))));
  const step = 10 ** Math.floor(Math.log10(most));
  chart("lag", lag, Math.ceil(most / step) * step, compact);
  chart("accuracy", (chunk) => chunk.accuracy, 1, percent);
  byId("legend").replaceChildren(...chunks.map((chunk) => {
    const dot = svg("svg", { viewBox: "0 0 2 2" }, svg("circle", { cx: 1, cy: 1, r: 1, fill: colour(chunk.chunk) }));
    const trouble = (chunk.serving ? "" : ", not in search") + (chunk.worker ? "" : ", no worker");
    return html("li", {}, dot, `chunk ${chunk.chunk}${trouble}`);
  }));
}
