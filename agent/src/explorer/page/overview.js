// The inspector's view of the whole heap, and the pieces that its other views share.

import { trace } from './data.js';
import { code, facts, html, link, table } from './dom.js';
import { bytes, counted, grouped, hex, nameOf, sourceName } from './format.js';
import { choose } from './state.js';

/** @import { HeapObject, Step } from './data.js' */
/** @import { Child, Leaf } from './dom.js' */

/** @type {(object: HeapObject, key?: string) => HTMLElement} */
export const objectLink = (object, key = 'show') =>
  link(`${key}-${object.id}`, () => choose({ object: object.id }), nameOf(object));

/** @type {(step: Step, offset: number) => HTMLElement} */
export const addressOf = (step, offset) => code(hex(step.heapBase + offset));

/**
 * Lets a class's name wrap between its parts.
 * @param {string} name
 */
export const breakable = (name) => name.split(/(?<=[.$])/).flatMap((part) => [part, html('wbr')]);

/** @type {(...children: Child[]) => HTMLElement} */
export const titled = (...children) => html('div', { class: 'heading' }, ...children);

/** @type {(title: string, lines: string[], tone?: string) => HTMLElement | false} */
function notice(title, lines, tone = '') {
  const list = html('ul', {}, lines.map((line) => html('li', {}, line)));
  return lines.length > 0 && html('div', { class: `notice ${tone}` }, html('b', {}, title), list);
}

/** @param {Step} step */
function histogramTable(step) {
  const examples = new Map(step.objects.toReversed().map((object) => [object.class, object]));
  const rows = step.histogram.map((row, index) => {
    const [example, name] = [examples.get(row.class), breakable(sourceName(row.class))];
    const share = `--share: ${(100 * row.bytes) / step.histogram[0].bytes}%`;
    const label = example
      ? link(`class-${index}`, () => choose({ object: example.id }), name)
      : html('span', { class: 'wraps' }, name);
    return [[label, html('div', { class: 'share', style: share })], grouped(row.instances), grouped(row.bytes)];
  });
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
  ];
}
