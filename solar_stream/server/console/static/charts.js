// Charts. Their labels are HTML and their marks stretch, so they read well at any width.

import { h, svg } from "./dom.js";

const HEIGHT = 100;

function roundedUp(most) {
  const step = 10 ** Math.floor(Math.log10(most || 1));
  return [1, 2, 4, 6, 8, 10].map((each) => each * step).find((each) => each >= most);
}

function frame({ name, labels, top, format }, marks, legend) {
  const grid = [0, HEIGHT / 2, HEIGHT].map((y) => svg("line", { class: "grid", x1: 0, x2: labels.length, y1: y, y2: y }));
  return h("figure", { class: "chart" },
    h("div", { class: "y", "aria-hidden": "true" }, [top, top / 2, 0].map((each) => h("span", {}, format(each)))),
    svg("svg", { viewBox: `0 0 ${labels.length} ${HEIGHT}`, preserveAspectRatio: "none", role: "img", "aria-label": name }, grid, marks),
    h("div", { class: "x", "aria-hidden": "true" }, [...new Set([labels[0], labels.at(-1)])].map((each) => h("span", {}, each))),
    legend);
}

export function bars(name, labels, values, format) {
  const top = roundedUp(Math.max(2, ...values));
  const marks = values.map((each, x) => {
    const height = (HEIGHT * each) / top;
    return svg("rect", { x: x + 0.15, width: 0.7, y: HEIGHT - height, height }, svg("title", {}, `${labels[x]}: ${format(each)}`));
  });
  return frame({ name, labels, top, format }, marks);
}

// `series` maps each line's name to its values. A null leaves a gap.
export function lines(name, labels, series, format, least) {
  const top = roundedUp(Math.max(least, ...Object.values(series).flat()));
  const marks = Object.values(series).map((values, n) => {
    const steps = values.map((each, x) => each !== null && `${values[x - 1] == null ? "M" : "L"}${x + 0.5} ${HEIGHT * (1 - each / top)}h0`);
    return svg("path", { class: `series-${n}`, d: steps.filter(Boolean).join("") });
  });
  const legend = h("figcaption", {}, Object.keys(series).map((each, n) => h("span", { class: `series-${n}` }, each)));
  return frame({ name, labels, top, format }, marks, legend);
}

// A difference with its confidence interval, on a scale from -reach to reach.
export function interval({ difference, low, high }, reach) {
  const x = (each) => `${50 + 48 * Math.max(-1, Math.min(1, each / reach))}%`;
  return svg("svg", { class: "interval", "aria-hidden": "true" },
    svg("line", { class: "grid", x1: "50%", x2: "50%", y1: 0, y2: 20 }),
    svg("line", { x1: x(low), x2: x(high), y1: 10, y2: 10 }),
    svg("circle", { cx: x(difference), cy: 10, r: 4 }));
}
