// The keyboard. A binding is {keys, does, run, repeats, withCtrl}; the same list fills the help.

import { el } from "./dom.js";
import { dialog } from "./messages.js";

const NAMES = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", PageUp: "Page up", PageDown: "Page down" };

export function listen(bindings) {
  addEventListener("keydown", (event) => {
    const typing = event.target.matches("input:not([type=range], [type=checkbox]), select");
    if (typing || event.altKey || document.querySelector("dialog")) return;
    const key = event.key.length === 1 ? event.key.toUpperCase() : event.key;
    const binding = bindings().find(({ keys }) => keys.includes(key));
    if (!binding?.run || ((event.ctrlKey || event.metaKey) && (!binding.withCtrl || event.shiftKey))) return;
    event.preventDefault();
    // A key that is held down may move through depth, but must not grade every slice on the way.
    if (binding.repeats || !event.repeat) binding.run(key);
  });
}

export function showKeys(bindings) {
  const rows = bindings.map(({ keys, does }) =>
    el("tr", {}, el("td", {}, keys.map((key) => el("kbd", {}, NAMES[key] ?? key))), el("td", {}, does)));
  return dialog("Keys", el("table", {}, rows), "Close");
}
