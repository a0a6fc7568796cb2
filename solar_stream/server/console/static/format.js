// Numbers, times and the server's messages, as people read them.

import { h } from "./dom.js";

export const number = (value) => Math.round(Number(value)).toLocaleString("en");
export const count = (value, one, many = `${one}s`) => `${number(value)} ${Math.round(value) === 1 ? one : many}`;
export const percent = (share) => `${(100 * share).toFixed(1)}%`;
export const compact = new Intl.NumberFormat("en", { notation: "compact" }).format;
export const price = new Intl.NumberFormat("en", { minimumFractionDigits: 2 }).format;
export const moment = (time) => new Date(time).toLocaleString("en", { dateStyle: "medium", timeStyle: "short" });
export const day = (date) => new Date(date).toLocaleDateString("en", { month: "short", day: "numeric", timeZone: "UTC" });
export const capital = (words) => words.charAt(0).toUpperCase() + words.slice(1);
export const label = (name) => capital(name.replaceAll("_", " "));

export function age(seconds) {
  const past = Math.max(0, Date.now() / 1000 - seconds);
  const [unit, length] = [["day", 86400], ["hour", 3600], ["minute", 60]].find(([, each]) => past >= 2 * each) ?? ["second", 1];
  return `${count(past / length, unit)} ago`;
}

export function value(given) {
  if (Array.isArray(given)) return given.map(value).join(", ");
  if (typeof given === "boolean") return given ? "Yes" : "No";
  return typeof given === "object" ? JSON.stringify(given) : String(given);
}

// A message has commands between backticks.
export const message = (said) => capital(said).split("`").map((part, n) => (n % 2 ? h("code", {}, part) : part));
