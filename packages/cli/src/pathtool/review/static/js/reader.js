// Who is reading. The name belongs to the tab, so that the next person at this desk is asked for theirs.

import { byId, el } from "./dom.js";
import { dialog } from "./messages.js";

export const reader = () => sessionStorage.getItem("reader") ?? "";

export function showReader() {
  byId("reader").textContent = reader() || "Give your name";
}

export async function askReader() {
  const name = el("input", { required: "", pattern: ".*\\S.*", maxlength: 100, value: reader(), "aria-label": "Your name" });
  const words = el("p", { class: "soft" }, "Your name and the time are kept with everything that you record.");
  if (await dialog("Who is reading?", [words, name], "Start", "Only look")) {
    sessionStorage.setItem("reader", name.value.normalize().trim().replace(/\s+/g, " "));
    showReader();
    dispatchEvent(new Event("reader"));
  }
  return reader();
}
