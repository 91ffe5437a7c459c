// Making elements and wording numbers. Names from the program reach the page only as text nodes.

export const byId = (id) => document.getElementById(id);

export function add(parent, tag, attributes = {}, text = "") {
  const element = document.createElementNS(tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

export function button(parent, text, action, attributes = {}) {
  const element = add(parent, "button", attributes, text);
  element.addEventListener("click", action);
  return element;
}

/** Appends text that can wrap after punctuation, and inside a word only if that is very long. */
export function wrapping(parent, text) {
  for (const piece of text.match(/(?:[^\s,/<:]|:(?!:)){1,40}[\s,/<:]*|[\s,/<:]+/gu) ?? []) {
    parent.append(piece);
    add(parent, "wbr");
  }
  return parent;
}

/** A rectangle with a tooltip. */
export function box(svg, geometry, colour, tip) {
  const rect = add(svg, "rect", { ...geometry, style: `fill: ${colour}` });
  add(rect, "title", {}, tip);
  return rect;
}

/** Empties a drawing, makes its units pixels, and returns its width. */
export function reset(svg, height) {
  const width = Math.max(svg.parentNode.clientWidth, 400);
  svg.replaceChildren();
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  return width;
}

/** A pointer's distance from the left of a drawing, in its units. */
export function pointerX(svg, event) {
  const { left, width } = svg.getBoundingClientRect();
  return ((event.clientX - left) * svg.viewBox.baseVal.width) / width;
}

export function legend(parent, entries) {
  parent.replaceChildren();
  for (const [label, colour] of entries) {
    const entry = add(parent, "span");
    add(entry, "i", { style: `background: ${colour}` });
    entry.append(label);
  }
}

const NUMBERS = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

export const grouped = (count) => NUMBERS.format(count);
export const counted = (count, noun) => `${grouped(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
export const shorten = (text, length) => (text.length > length ? `${text.slice(0, length - 1)}…` : text);

/** Counts from 2^53 up are BigInts, so that they keep their digits. */
export function plus(a, b) {
  const total = Number(a) + Number(b);
  return Number.isSafeInteger(total) && typeof a === typeof total && typeof b === typeof total ? total : BigInt(a) + BigInt(b);
}

export const sum = (items, count) => items.reduce((total, item) => plus(total, count(item)), 0);
export const descending = (count) => (a, b) => Number(count(b)) - Number(count(a));
