// Elements are built from nodes and strings, never from markup, so text stays text.

function fill(element, classes, parts) {
  element.classList.add(...classes.filter(Boolean));
  for (const part of parts.flat(Infinity)) {
    if (part instanceof Node || typeof part === "string") element.append(part);
    else if (part && typeof part === "object") setAttributes(element, part);
  }
  return element;
}

function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
}

/** `h("a.tag", {href}, "text", child)`. Parts that are false or null are left out. */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, parts);
}

export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, parts);
}

const drawn = new Map();

/** Redraws a part only if its data changed, and never under a selection or an open fold. */
export function show(id, data, draw) {
  const element = document.getElementById(id);
  const key = JSON.stringify(data);
  const selection = getSelection();
  const selecting = !selection.isCollapsed && element.contains(selection.anchorNode);
  if (drawn.get(id) === key || selecting) return;
  drawn.set(id, key);
  const folds = () => [...element.querySelectorAll("details[id]")];
  const open = new Map(folds().map((fold) => [fold.id, fold.open]));
  const controls = () => [...element.querySelectorAll("a, button, summary")];
  const focused = controls().indexOf(document.activeElement);
  element.replaceChildren(...[draw(data)].flat(Infinity).filter(Boolean));
  for (const fold of folds()) fold.open = open.get(fold.id) ?? fold.open;
  controls()[focused]?.focus({ preventScroll: true });
}

export const empty = (text) => h("p.empty", text);

/** Each column is [title, classes, cell]. */
export function table(columns, rows) {
  const head = h("tr", columns.map(([title, classes]) => h(`th.${classes}`, title)));
  const line = (row) => h("tr", columns.map(([, classes, cell]) => h(`td.${classes}`, cell(row))));
  return h("div.scroll", h("table", h("thead", head), h("tbody", rows.map(line))));
}

/** Text in which `backticks` mark code. */
export function prose(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
}

export function copyable(text) {
  const paragraph = h("p", prose(text));
  async function copy({ target }) {
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      // Beyond loopback, a page served over plain HTTP has no clipboard API.
      getSelection().selectAllChildren(paragraph);
      document.execCommand("copy");
      getSelection().removeAllRanges();
    }
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy"), 1500);
  }
  return h("div.copyable", paragraph, h("button", { type: "button", click: copy }, "Copy"));
}

export const link = (query) => `./?${new URLSearchParams(query)}`;
