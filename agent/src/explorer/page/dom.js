// Builds elements. Text only ever becomes a text node, so a name from a core cannot be markup.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | (() => void)>} Attributes */

/**
 * Replaces the children of `parent`, skipping those that are absent.
 * @param {Element} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren();
  for (const child of children.flat()) {
    if (child !== false && child !== null && child !== undefined) {
      parent.append(child instanceof Node ? child : String(child));
    }
  }
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes A function is a listener for the event of that name.
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name, () => value());
    else if (value !== undefined && value !== false) element.setAttribute(name, String(value));
  }
  fill(element, ...children);
  return element;
}

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => HTMLElement} */
export const html = (tag, attributes = {}, ...children) =>
  furnish(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes?: Attributes, ...children: Child[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  furnish(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** @param {string} id */
export const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {...(string | false | undefined)} names */
export const classes = (...names) => names.filter(Boolean).join(' ');

/** @param {string} text */
export const code = (text) => html('code', {}, text);

/** @type {(tone: string, text: string) => HTMLElement} */
export const badge = (tone, text) => html('span', { class: `badge ${tone}` }, text);

/** @param {...Child} children */
export const aside = (...children) => html('p', { class: 'quiet small' }, ...children);

/** @type {(key: string, click: () => void, ...children: Child[]) => HTMLElement} */
export const link = (key, click, ...children) =>
  html('button', { type: 'button', class: 'link', 'data-key': key, click }, ...children);

/**
 * A part of a drawing that works as a button, for the mouse and the keyboard.
 * @param {{key: string, label: string, class: string, click: () => void}} button
 * @param {...Child} children
 */
export function shape({ key, label, class: names, click }, ...children) {
  const attributes = { role: 'button', tabindex: 0, 'data-key': key, class: names, click };
  const group = svg('g', attributes, svg('title', {}, label), ...children);
  group.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter' && event.key !== ' ') return;
    event.preventDefault();
    click();
  });
  return group;
}

/** @param {([string, ...Child[]] | false)[]} rows Each is a term, and what is said of it. */
export function facts(rows) {
  const items = rows.flatMap((row) => {
    if (!row) return [];
    const [term, ...said] = row;
    return [html('dt', {}, term), html('dd', { 'data-fact': term }, ...said)];
  });
  return html('dl', { class: 'facts' }, items);
}

/**
 * @param {string} name
 * @param {string[]} columns Those that start with `#` hold numbers.
 * @param {Child[][]} rows
 */
export function table(name, columns, rows) {
  const style = columns.map((column) => ({ class: column.startsWith('#') && 'numeric' }));
  const head = columns.map((column, i) => html('th', style[i], column.replace('#', '')));
  const body = rows.map((row) => html('tr', {}, row.map((cell, i) => html('td', style[i], cell))));
  const parts = [html('thead', {}, html('tr', {}, head)), html('tbody', {}, body)];
  return html('table', { 'data-table': name }, parts);
}

/** @param {([SVGElement[] | HTMLElement, string] | false)[]} items Each is a sample and its meaning. */
export function legend(items) {
  const entries = items.map((item) => {
    if (!item) return false;
    const [sample, meaning] = item;
    const shown = Array.isArray(sample) ? svg('svg', { width: 24, height: 12 }, sample) : sample;
    return html('li', {}, shown, meaning);
  });
  return html('ul', { class: 'legend', 'aria-label': 'Legend' }, entries);
}

/**
 * A drawing's units grow with the page's type, so that it stays legible on a projector.
 * @param {HTMLElement} card
 */
export function drawingWidth(card) {
  const BASE_FONT_PIXELS = 15;
  const style = getComputedStyle(card);
  const pixels = card.clientWidth - parseFloat(style.paddingLeft) - parseFloat(style.paddingRight);
  return Math.max(200, (pixels * BASE_FONT_PIXELS) / parseFloat(style.fontSize));
}

const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement('canvas').getContext('2d'));
const FAMILY = getComputedStyle(document.body).fontFamily;
/** As drawings.css has them. */
const FONTS = { strong: `600 13px ${FAMILY}`, quiet: `11.5px ${FAMILY}`, tiny: `600 10px ${FAMILY}` };

/**
 * A line of a drawing: the first of `texts` that fits `width`, or else the last one cut short.
 * @param {keyof typeof FONTS} style
 * @param {{x: number, y: number, width: number}} place
 * @param {...string} texts
 */
export function fitted(style, { x, y, width }, ...texts) {
  ruler.font = FONTS[style];
  const fits = (/** @type {string} */ text) => ruler.measureText(text).width <= width;
  let text = texts.find(fits) ?? texts[texts.length - 1];
  while (text.length > 1 && !fits(text)) text = `${text.slice(0, -2)}…`;
  return svg('text', { class: style, x, y }, text);
}

/** @type {(width: number, height: number, ...children: Child[]) => SVGElement} */
export const drawing = (width, height, ...children) =>
  svg('svg', { class: 'drawing', viewBox: `0 0 ${width} ${height}` }, ...children);
