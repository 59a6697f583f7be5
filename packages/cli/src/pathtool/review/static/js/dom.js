// Elements are built here and nowhere else, and never from HTML, so that whatever a user typed stays text.

export const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function fill(element, attributes, children) {
  element.handlers = {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = element.handlers[name] = value;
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

/** Change only what differs, so that a refresh disturbs neither a click, nor typing, nor a picture. */
export function show(parent, ...children) {
  const wanted = present(children).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((child, i) => (parent.childNodes[i] ? update(parent.childNodes[i], child) : parent.append(child)));
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

/** A handler may end up on the old element, so it must take its element from the event. */
function update(old, fresh) {
  if (!old.handlers || old.nodeName !== fresh.nodeName || old.getAttribute("src") !== fresh.getAttribute("src")) {
    if (!old.isEqualNode(fresh)) old.replaceWith(fresh);
    return;
  }
  for (const { name } of [...old.attributes]) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (name === "style") old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name in { ...old.handlers, ...fresh.handlers }) old[name] = fresh.handlers[name] ?? null;
  old.handlers = fresh.handlers;
  const { value } = fresh;
  show(old, [...fresh.childNodes]);
  if (old.matches("input, select") && old !== document.activeElement) old.value = value;
}

export const section = (title, key, ...children) =>
  el("section", {}, el("h2", {}, title, key && el("kbd", {}, key)), children);

export const choice = (label, key, pressed, onclick, disabled = false) =>
  el("button", { "aria-pressed": Boolean(pressed), onclick, disabled }, label, key && [" ", el("kbd", {}, key)]);

export const link = (label, onclick) => el("button", { class: "link", onclick }, label);

export const meter = (share, mark) =>
  el("span", { class: "meter" },
    el("span", { style: { width: `${100 * share}%` } }),
    mark != null && el("i", { style: { left: `${100 * mark}%` } }));

/** A row in the panel that leads somewhere. */
export const finding = ({ picture, title, value, bar, note, current, onclick }) =>
  el("button", { class: "finding", "aria-current": Boolean(current), onclick },
    picture && el("img", { src: `api/${picture}`, alt: "", loading: "lazy" }),
    el("span", {}, el("b", {}, title), el("span", {}, value), bar, note && el("small", {}, note)));
