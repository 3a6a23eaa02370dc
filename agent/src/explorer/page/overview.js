// The inspector's view of the whole heap, and the pieces that its other views share.

import { trace } from './data.js';
import { aside, code, facts, html, link, table } from './dom.js';
import { bytes, counted, grouped, hex, nameOf, sourceName, threadName } from './format.js';
import { choose } from './state.js';

/** @import { HeapObject, Step, Thread } from './data.js' */
/** @import { Child, Leaf } from './dom.js' */

const HISTOGRAM_ROWS = 100;

/** @type {(object: HeapObject, key?: string) => HTMLElement} */
export const objectLink = (object, key = 'show') =>
  link(`${key}-${object.id}`, () => choose({ object: object.id }), nameOf(object));

/** @type {(step: Step, offset: number) => HTMLElement} */
export const addressOf = (step, offset) => code(hex(step.heapBase + offset));

/**
 * Leads to the object at `offset` or, if that is left out, to the way to bring it in.
 * @type {(step: Step, offset: number, key?: string) => HTMLElement}
 */
export function targetLink(step, offset, key = 'target') {
  const [object, address] = [step.byOffset.get(offset), hex(step.heapBase + offset)];
  if (object) return objectLink(object, key);
  return html('span', { class: 'quiet' }, link(`${key}-${address}`, () => choose({ address }), code(address)), ' (left out)');
}

/** @type {(thread: Thread, key: string) => HTMLElement} */
export const threadLink = (thread, key) =>
  link(`${key}-${thread.key}`, () => choose({ thread: thread.key }), thread.name || threadName(thread));

/** @type {(name: string, key: string, label?: string) => HTMLElement} */
export const classLink = (name, key, label = sourceName(name)) => link(key, () => choose({ class: name }), breakable(label));

/** @type {(part: number, whole: number) => HTMLElement} */
export const shareBar = (part, whole) => html('div', { class: 'share', style: `--share: ${(100 * part) / Math.max(1, whole)}%` });

/**
 * Lets a class's name wrap between its parts.
 * @param {string} name
 */
export const breakable = (name) => name.split(/(?<=[.$])/).flatMap((part) => [part, html('wbr')]);

/** @type {(...children: Child[]) => HTMLElement} */
export const titled = (...children) => html('div', { class: 'heading' }, ...children);

/** @type {(title: string, about?: Child, action?: Leaf) => HTMLElement} */
export const cardHeading = (title, about, action) =>
  titled(html('h2', {}, title), html('span', { class: 'quiet small' }, about), action && html('span', { class: 'small end' }, action));

/** @type {(title: string, lines: string[], tone?: string) => HTMLElement | false} */
function notice(title, lines, tone = '') {
  const list = html('ul', {}, lines.map((line) => html('li', {}, line)));
  return lines.length > 0 && html('div', { class: `notice ${tone}` }, html('b', {}, title), list);
}

/** @param {Step} step */
function histogramTable(step) {
  const rows = step.histogram.slice(0, HISTOGRAM_ROWS).map((row, index) => [
    [classLink(row.class, `class-${index}`), shareBar(row.bytes, step.histogram[0].bytes)], grouped(row.instances), grouped(row.bytes),
  ]);
  return table('histogram', ['Class', '#Instances', '#Bytes'], rows);
}

/** @type {(step: Step) => Leaf[]} */
export function heapView(step) {
  const [used, capacity, most] = (step.totals ?? []).map(bytes);
  const contents = trace.hasContents
    ? 'This page holds the start of strings and arrays, up to 120 characters or 32 elements.'
    : 'The contents of strings and primitive arrays are left out.';
  return [
    titled(html('h2', {}, 'The heap')),
    notice('The core is damaged, so this may be partial', step.damage, 'stale'),
    facts([
      step.totals !== null && ['In pages', used],
      step.totals !== null && ['Committed', `${capacity}, of ${most} at most`],
      ['Reachable', `${counted(step.objectCount, 'object')}, ${bytes(step.byteCount)}`],
      ['Forwarding', counted(step.tables.length, 'table')],
      ['Heap base', addressOf(step, 0)],
    ]),
    notice('Left out', [...step.leftOut.map((line) => `${line}.`), contents]),
    html('h3', {}, 'Reachable objects by class'),
    histogramTable(step),
    step.histogram.length > HISTOGRAM_ROWS && aside(`The search finds ${grouped(step.histogram.length - HISTOGRAM_ROWS)} smaller classes.`),
  ];
}
