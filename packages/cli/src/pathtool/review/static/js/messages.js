// What the page tells and asks the reader.

import { byId, el, show } from "./dom.js";

let timer;

/** A failure stays until it is clicked, or another message replaces it. */
export function toast(content, failed = false) {
  const box = Object.assign(byId("toast"), { hidden: false, className: failed ? "failed" : "" });
  show(box, content);
  box.onclick = () => (box.hidden = true);
  clearTimeout(timer);
  if (!failed) timer = setTimeout(box.onclick, 4000);
}

export const complain = (error) => toast(error.message, true);

/** Cover the image, so that a missing one is never taken for empty glass. */
export function veil(text, waiting = false) {
  Object.assign(byId("veil"), { textContent: text ?? "", hidden: !text, className: waiting ? "waiting" : "" });
}

/** Resolves to whether the reader chose `confirm`. */
export function dialog(title, content, confirm, dismiss) {
  const form = el("form", { method: "dialog" }, el("h2", {}, title), content);
  const box = el("dialog", {}, form);
  form.append(el("menu", {},
    el("button", { value: "yes" }, confirm),
    dismiss && el("button", { type: "button", onclick: () => box.close() }, dismiss)));
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) => box.addEventListener("close", () => {
    box.remove();
    resolve(box.returnValue === "yes");
  }));
}
