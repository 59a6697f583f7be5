// Any part of the page may ask for a scan or a case to be opened. main.js opens it.

/** `target` is {id}, with a volume's `slice` and a `spot` along its core, or the `order` that leads there. */
export const go = (target) => dispatchEvent(new CustomEvent("go", { detail: target }));
