// Forms, whose errors are shown beside the box that caused them.

import { Refusal } from "./api.js";
import { fill, h } from "./dom.js";
import { message } from "./format.js";

let boxes = 0;

export function box(label, control, hint) {
  const id = (control.id = `box-${++boxes}`);
  control.setAttribute("aria-describedby", `${id}-hint ${id}-error`);
  return h("div", { class: "box" },
    h("label", { for: id }, label), control,
    h("small", { id: `${id}-hint` }, hint),
    h("p", { id: `${id}-error`, class: "error", role: "alert" }));
}

export const input = (value, attributes = {}) => h("input", { value, autocomplete: "off", dir: "auto", ...attributes });

export const select = (choices, chosen, attributes = {}) =>
  h("select", attributes, choices.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));

export const check = (label, attributes) => h("label", { class: "check" }, h("input", { type: "checkbox", ...attributes }), label);

export function complain(control, said) {
  fill(document.getElementById(`${control.id}-error`), message(said));
  control.setAttribute("aria-invalid", "true");
}

// `submit` gets the button that was pressed, and runs once at a time. If it is refused, the reason
// is shown at the control `about`, or else above the buttons.
export function form({ submit, about, actions }, ...children) {
  const problem = h("p", { class: "error", role: "alert" });
  let busy = false;
  async function onsubmit(event) {
    event.preventDefault();
    if (busy) return;
    for (const each of made.querySelectorAll(".error")) fill(each);
    for (const each of made.querySelectorAll("[aria-invalid]")) each.removeAttribute("aria-invalid");
    try {
      busy = true;
      await submit(event.submitter);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (about) complain(about, error.message);
      else fill(problem, message(error.message));
    } finally {
      busy = false;
    }
    made.querySelector("[aria-invalid]")?.focus();
  }
  const made = h("form", { class: "stack", novalidate: true, onsubmit }, children, problem, h("div", { class: "row" }, actions));
  return made;
}
