// Entries on their way to the disk, and those that did not get there. They outlive the scan that is open.

import { byId, el, link, show } from "./dom.js";
import { complain } from "./messages.js";

let last = Promise.resolve(), waiting = 0;
const unsaved = new Map();

/** Steps run one at a time, in the order of the keys. */
export const inTurn = (step) => (last = last.then(step).catch(complain));

/** `failure` is {what, entry, retry, changed}. It is kept and shown until the same `key` is saved, or it is discarded. */
export function save(key, send, failure) {
  waiting++;
  return inTurn(async () => {
    try {
      await send();
      unsaved.delete(key);
    } catch (error) {
      unsaved.set(key, { ...failure, why: error.message });
    }
    waiting--;
    render();
    failure.changed();
  });
}

export const unsavedAt = (key) => unsaved.get(key);

function render() {
  const discard = (key, { changed }) => {
    unsaved.delete(key);
    render();
    changed();
  };
  show(byId("unsaved"), [...unsaved].map(([key, failure]) =>
    el("p", {}, el("b", {}, `Not saved: ${failure.what}. `), failure.why, link("Try again", failure.retry), link("Discard", () => discard(key, failure)))));
}

addEventListener("beforeunload", (event) => (waiting || unsaved.size) && event.preventDefault());
