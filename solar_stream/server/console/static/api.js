// Calls the server, holds the key, and notices when the server stops answering.

import { toast } from "./dom.js";
import { message } from "./format.js";

const PATIENCE_MS = 60000, PULSE_MS = 1500, PULSE_PATIENCE_MS = 3000;

export class Refusal extends Error {
  constructor(code, said) {
    super(said);
    this.code = code;
  }
}

// What the key allows, and how to show the catalog. `refresh` fills it in.
export const session = {};
export const may = (right) => session.rights.includes(right);

// Sends "refused" when the key stops working, and "back" after an outage.
export const server = new EventTarget();

export const hasKey = () => sessionStorage.getItem("key") !== null;
export const forgetKey = () => sessionStorage.removeItem("key");

async function send(name, request, key) {
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  let answer;
  try {
    const options = { method: "POST", headers, body: JSON.stringify(request), signal: AbortSignal.timeout(PATIENCE_MS) };
    answer = await (await fetch(`console/${name}`, options)).json();
  } catch {
    setOnline(false);
    throw new Refusal("OFFLINE", "the server did not answer.");
  }
  // The server numbers the items of a list, and ours have only one.
  if (answer.code) throw new Refusal(answer.code, answer.message.replace(/^\w+ 1: /, ""));
  return answer;
}

export async function call(name, request = {}) {
  try {
    return await send(name, request, sessionStorage.getItem("key"));
  } catch (error) {
    if (error.code === "UNAUTHENTICATED" && name !== "session") server.dispatchEvent(new Event("refused"));
    throw error;
  }
}

export const refresh = async () => Object.assign(session, await call("session"));

// Keeps a key only once the server has accepted it.
export async function signIn(key) {
  const odd = key.match(/[^\x21-\x7e]|["']/u);
  if (odd) throw new Refusal("INVALID_ARGUMENT", `a key has no ${odd[0].trim() || "space"} in it. Paste the key alone.`);
  await send("session", {}, key);
  sessionStorage.setItem("key", key);
}

// Wraps what a person asks for, so that a refusal is shown to them.
export const attempt = (work) => async (...given) => {
  try {
    return await work(...given);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    toast(message(error.message), true);
  }
};

function setOnline(online) {
  const notice = document.getElementById("offline"), back = online && !notice.hidden;
  notice.hidden = online;
  if (back) server.dispatchEvent(new Event("back"));
}

export async function watch() {
  if (!document.hidden) {
    const pulse = fetch("health/live", { signal: AbortSignal.timeout(PULSE_PATIENCE_MS) });
    setOnline(await pulse.then((reply) => reply.ok, () => false));
  }
  setTimeout(watch, PULSE_MS);
}
