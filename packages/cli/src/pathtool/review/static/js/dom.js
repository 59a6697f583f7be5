// Elements are built here and nowhere else, and never from HTML, so that whatever a user typed stays text.

export const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (name.startsWith("aria-")) element.setAttribute(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const el = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Replace the children only if they differ, so that a refresh disturbs neither a click nor a picture. */
export function show(parent, ...children) {
  const wanted = present(children);
  wanted.forEach((child, i) => {
    const old = parent.childNodes[i];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

export const section = (title, key, ...children) =>
  el("section", {}, el("h2", {}, title, key && el("kbd", {}, key)), children);

export const choice = (label, key, pressed, onclick, disabled = false) =>
  el("button", { "aria-pressed": Boolean(pressed), onclick, disabled }, label, key && [" ", el("kbd", {}, key)]);

export const meter = (share, mark) =>
  el("span", { class: "meter" },
    el("span", { style: { width: `${100 * share}%` } }),
    mark != null && el("i", { style: { left: `${100 * mark}%` } }));

export const figure = (value) => (value == null ? "not scored" : value.toFixed(2));
export const micrometres = (value) => `${Number(value.toFixed(1))} µm`;
