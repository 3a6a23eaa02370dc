// The path from a root to an object, as a list of fields and as one line.

import { aside, badge, html, link } from './dom.js';
import { capitalised, counted, sourceName, spaced, threadName, typeOf } from './format.js';
import { objectLink, targetLink } from './overview.js';
import { choose, redraw } from './state.js';

/** @import { HeapObject, Root, Step } from './data.js' */
/** @import { Leaf } from './dom.js' */
/** @typedef {{root?: Root, objects: HeapObject[]}} RootPath */

/** A longer path is folded until the reader opens it. */
const PATH_END_ROWS = 8;
/** The references that the VM implies, and those of a stack chunk. */
const HOLD_NAMES = new Map(Object.entries({
  '<class>': 'its class',
  '<loader>': 'its class loader',
  '<handle>': 'a handle of the loader',
  '<frame>': 'a slot of a frame',
}));
let unfoldedId = 0;

/**
 * The objects from the root's own to `object`. A very long path lacks its middle.
 * @type {(step: Step, object: HeapObject) => RootPath}
 */
export function pathTo(step, object) {
  const objects = [];
  for (let at = step.byOffset.get(object.offset); at;) {
    objects.push(at);
    at = step.byOffset.get(at.via?.holder ?? -1) ?? step.byOffset.get(at.via?.trunk?.[1] ?? -1);
  }
  objects.reverse();
  return { root: step.bySlot.get(objects[0].via?.root ?? ''), objects };
}

/**
 * How the object before it on its path refers to `object`, as in Java source.
 * @param {HeapObject} object
 */
export function holdOf({ via }) {
  const name = via?.name ?? '';
  return HOLD_NAMES.get(name) ?? (/^(\[|static )/.test(name) ? name : `.${name}`);
}

/** @type {(step: Step, object: HeapObject) => boolean} */
const followsGap = (step, { via }) => via?.holder !== undefined && !step.byOffset.has(via.holder);

/**
 * The path as an expression, such as `Shop.orders.table[7]`. It starts at the last static field or
 * thread on the way, since that is where a programmer would look.
 * @type {(step: Step, object: HeapObject) => string}
 */
export function pathLine(step, object) {
  const { root, objects } = pathTo(step, object);
  const start = Math.max(0, objects.findLastIndex((it) =>
    step.threadAt.has(it.offset) || it.class === 'java.lang.Class' && it.text !== undefined));
  const [first, ...rest] = objects.slice(start);
  const [own, owner] = [first.offset, root?.thread].map((offset) => step.threadAt.get(offset ?? -1));
  let line = `${owner ? `thread ${threadName(owner)}` : `${spaced(root?.kind ?? 'unknown')} root`} › ${first.length === undefined ? typeOf(first) : 'array'}`;
  if (own) line = `thread ${threadName(own)}`;
  else if (first.class === 'java.lang.Class' && first.text) line = sourceName(first.text) + (rest[0]?.via?.name?.startsWith('static ') ? '' : '.class');

  const parts = rest.flatMap((it) => {
    const hold = holdOf(it);
    return [...(followsGap(step, it) ? [' … '] : []), HOLD_NAMES.has(it.via?.name ?? '') ? ` › ${hold}` : hold.replace(/^static /, '.')];
  });
  for (let index = 0, count = 1; index < parts.length; index += count) {
    for (count = 1; parts[index + count] === parts[index];) count += 1;
    line += count > 2 ? `${parts[index]} ×${count} ` : parts[index].repeat(count);
  }
  return line.replaceAll('  ', ' ').trimEnd();
}

/** @type {(step: Step, object: HeapObject, isLast: boolean) => HTMLElement[]} */
function hopItems(step, object, isLast) {
  const { holder, slot, strength, trunk } = object.via ?? {};
  const from = step.byOffset.get(holder ?? -1);
  const name = from && slot
    ? link(`hold-${object.id}`, () => choose({ object: from.id, field: slot.offset }), holdOf(object))
    : holder !== undefined && html('span', {}, holdOf(object));
  const item = html('li', { 'data-offset': object.offset },
    name && html('span', { class: 'hold' }, name), ' → ',
    isLast ? html('b', {}, 'this object') : objectLink(object, 'on-path'), strength && [' ', badge('unmarked', strength)]);
  if (holder === undefined || from) return [item];
  return [html('li', { class: 'gap' }, `${counted(trunk?.[0] ?? 0, 'more reference')} lead to `, targetLink(step, holder, `gap-${object.id}`)), item];
}

/** @type {(step: Step, object: HeapObject) => Leaf[]} */
export function pathSection(step, object) {
  const { root, objects } = pathTo(step, object);
  const title = html('h3', {}, 'Path from a root');
  if (!root) return [title, aside('Damage cuts every path to this object.')];
  const items = objects.flatMap((it) => hopItems(step, it, it === object));
  const folded = items.length - 2 * PATH_END_ROWS;
  if (folded > PATH_END_ROWS && unfoldedId !== object.id) {
    const unfold = () => { unfoldedId = object.id; redraw(); };
    items.splice(PATH_END_ROWS, folded, html('li', { class: 'gap' }, link('unfold', unfold, `Show ${folded} more rows`)));
  }
  const start = html('li', { class: 'origin' }, link('path-root', () => choose({ root: root.slot }), capitalised(root.name)));
  return [
    title,
    html('ol', { class: 'root-path' }, start, items),
    object.weak && aside('No strong path holds this object, so a collection may free it.'),
  ];
}
