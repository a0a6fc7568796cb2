// Fills part of a view from the server.

import { Refusal, server } from "./api.js";
import { button, empty, h, redraw, stillness } from "./dom.js";
import { message } from "./format.js";

// Returns a function that draws what `load` gives into a node. Only the latest call draws, and one
// that failed in an outage is made again when that is over.
export function loader(node, load) {
  let latest = 0;
  return async function run() {
    const mine = ++latest;
    let content;
    node.setAttribute("aria-busy", "true");
    try {
      content = await load(() => mine === latest);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      content = empty("That did not work", h("p", {}, message(error.message)), button("Try again", run));
      const again = () => mine === latest && node.isConnected && run();
      if (error.code === "OFFLINE") server.addEventListener("back", again, { once: true });
    }
    await stillness();
    if (mine !== latest) return;
    redraw(node, content);
    node.removeAttribute("aria-busy");
  };
}

// Returns a function that calls `work` once typing has paused. Its `now` calls it at once instead.
export function afterPause(work) {
  let timer;
  function later() {
    clearTimeout(timer);
    timer = setTimeout(work, 150);
  }
  later.now = () => {
    clearTimeout(timer);
    work();
  };
  return later;
}
