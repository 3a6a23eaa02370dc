// What retains the memory: the places where it piles up, and the dominator tree.

import { queryCommand } from './command.js';
import { aside, html, link, table } from './dom.js';
import { bytes, counted, grouped, hex, percent, simpleName } from './format.js';
import { cardHeading, classLink, objectLink, shareBar, targetLink } from './overview.js';
import { holdOf, pathLine } from './root-path.js';
import { choose, redraw, state, update } from './state.js';

/** @import { HeapObject, Pile, Step } from './data.js' */
/** @import { Child, Leaf } from './dom.js' */

const SUMMARY_ROWS = 6;
const TOP_ROWS = 25;
const CHILD_ROWS = 8;
/** The tree does not list an object that is dwarfed by the largest beside it. */
const SMALLEST_SIBLING = 0.001;
/** At first the tree is open wherever one object has this share of the heap, down to this depth. */
const OPEN_SHARE = 0.05;
const OPEN_DEPTH = 6;
/** The objects that the reader has opened or closed, by number. */
const toggled = new Map();

/** @param {HeapObject} object */
export const sizeOf = (object) => object.retained?.bytes ?? object.size;

/** @param {HeapObject[]} objects */
export const largestFirst = (objects) => objects.toSorted((a, b) => sizeOf(b) - sizeOf(a));

/**
 * The objects on the page that `parent`, or else no object, dominates immediately.
 * @type {(step: Step, parent?: HeapObject) => HeapObject[]}
 */
const childrenOf = (step, parent) =>
  largestFirst(step.objects.filter(({ retained }) => retained && !retained.unheld && retained.dominator === parent?.offset));

/** @type {(step: Step, amount: number, title: Child, detail: Child[]) => HTMLElement} */
const pileItem = (step, amount, title, detail) => html('li', {},
  html('div', { class: 'amount' }, html('b', {}, bytes(amount)), html('span', { class: 'quiet' }, percent(amount, step.byteCount)), shareBar(amount, step.byteCount)),
  html('div', {}, html('div', { class: 'place' }, title), html('div', { class: 'quiet small' }, ...detail)));

/** @type {(step: Step, object: HeapObject, key: string) => HTMLElement} */
const placeLink = (step, object, key) => link(key, () => choose({ object: object.id }), pathLine(step, object));

/** @type {(step: Step, pile: Pile, index: number) => HTMLElement} */
function pileRow(step, pile, index) {
  const [holder, key] = [step.byOffset.get(pile.holder ?? -1), `pile-${index}`];
  const title = pile.holder === null
    ? html('span', {}, 'Instances of ', classLink(pile.memberClass, key, simpleName(pile.memberClass)), ' that no one object retains')
    : [holder ? placeLink(step, holder, key) : targetLink(step, pile.holder, key), holder && html('span', { class: 'quiet small' }, simpleName(holder.class))];
  const parts = pile.classes.flatMap((row, rank) =>
    [rank > 0 && ', ', `${grouped(row.instances)}\u00a0`, classLink(row.class, `${key}-class-${rank}`, simpleName(row.class))]);
  const member = step.byOffset.get(pile.member);
  const example = member && member !== holder && ['. See ', link(`${key}-member`, () => choose({ object: member.id }), 'a typical one')];
  return pileItem(step, pile.bytes, title, [parts, example, '.']);
}

const NO_SIZES = 'This page was made without retained sizes. The classes are listed by their own bytes.';

/** @type {(step: Step) => Child[]} */
export function pilesCard(step) {
  const title = 'What retains the memory';
  if (!step.retained) return [cardHeading(title), aside(NO_SIZES)];
  const tree = link('to-tree', () => update({ view: 'retained' }), 'Dominator tree');
  if (step.piles.length > 0) {
    const piled = step.piles.reduce((sum, pile) => sum + pile.bytes, 0);
    const about = `${percent(piled, step.byteCount)} of it lies in ${counted(step.piles.length, 'place')}.`;
    return [cardHeading(title, about, tree), html('ol', { class: 'piles' }, step.piles.map((pile, index) => pileRow(step, pile, index)))];
  }
  const rows = childrenOf(step).slice(0, SUMMARY_ROWS).map((object) =>
    pileItem(step, sizeOf(object), placeLink(step, object, `top-${object.id}`), [counted(object.retained?.objects ?? 1, 'object')]));
  return [cardHeading(title, 'No one place has a twentieth of it. These objects retain most.', tree), html('ol', { class: 'piles' }, rows)];
}

/**
 * What `parent`, or else the roots, retain besides `listed`.
 * @type {(step: Step, listed: HeapObject[], parent?: HeapObject) => {count: number, amount: number}}
 */
function remainder(step, listed, parent) {
  const all = parent?.retained ?? step.retained ?? { children: 0, bytes: 0 };
  return { count: all.children - listed.length, amount: listed.reduce((left, it) => left - sizeOf(it), all.bytes - (parent?.size ?? 0)) };
}

/** @type {(step: Step, object: HeapObject, parent?: HeapObject) => string} */
function placeUnder(step, object, parent) {
  if (!parent) return object.class === 'java.lang.Class' ? 'its static fields' : pathLine(step, object);
  if (object.via?.holder === parent.offset) return holdOf(object);
  return step.bySlot.get(object.via?.root ?? '')?.thread === parent.offset ? 'a local' : 'by several paths';
}

/** @type {(step: Step, depth: number, parent?: HeapObject) => Child[][]} */
function treeRows(step, depth, parent) {
  const indented = (/** @type {Child[]} */ ...children) => html('div', { class: 'branch', style: `--depth: ${depth}` }, ...children);
  const amounts = (/** @type {number} */ amount) => [bytes(amount), [percent(amount, step.byteCount), shareBar(amount, step.byteCount)]];
  const children = childrenOf(step, parent);
  const listed = parent ? children.filter((it) => sizeOf(it) >= SMALLEST_SIBLING * sizeOf(children[0])).slice(0, CHILD_ROWS) : children.slice(0, TOP_ROWS);
  const rows = listed.flatMap((object) => {
    const canOpen = (object.retained?.children ?? 0) > 0;
    const isOpen = canOpen && (toggled.get(object.id) ?? (sizeOf(object) >= OPEN_SHARE * step.byteCount && depth < OPEN_DEPTH &&
      childrenOf(step, object).slice(0, 1).some((child) => sizeOf(child) >= OPEN_SHARE * step.byteCount && child.class !== object.class)));
    const toggle = canOpen ? html('button', {
      type: 'button', class: 'link twisty', 'data-key': `open-${object.id}`, 'aria-expanded': String(isOpen), 'aria-label': 'What it retains',
      click: () => { toggled.set(object.id, !isOpen); redraw(); },
    }, isOpen ? '▾' : '▸') : html('span', { class: 'twisty' });
    const label = html('span', { class: state.choice.object === object.id && 'current' },
      objectLink(object, 'tree'), ' ', html('span', { class: 'quiet wraps' }, placeUnder(step, object, parent)));
    const row = [indented(toggle, label), ...amounts(sizeOf(object)), grouped(object.retained?.objects ?? 1)];
    return [row, ...(isOpen ? treeRows(step, depth + 1, object) : [])];
  });
  const { count, amount } = remainder(step, listed, parent);
  const rest = html('span', { class: 'quiet' }, `${counted(count, listed.length > 0 ? 'other object' : 'object')}, not listed`);
  return count > 0 ? [...rows, [indented(html('span', { class: 'twisty' }), rest), ...amounts(amount), '']] : rows;
}

/** @type {(step: Step) => Child[]} */
export function treeCard(step) {
  if (!step.retained) return [cardHeading('Dominator tree'), aside(NO_SIZES)];
  const unheld = step.byteCount - step.retained.bytes;
  return [
    cardHeading('Dominator tree', 'Under each object is what a collection would free if that object were gone.'),
    table('dominators', ['Object', '#Retains', '#Share', '#Objects'], treeRows(step, 0)),
    unheld > 0 && aside(`No strong root leads to another ${bytes(unheld)}.`),
  ];
}

/** @type {(step: Step, object: HeapObject) => Leaf[]} */
export function retainsSection(step, object) {
  if (!object.retained?.children) return [];
  const listed = childrenOf(step, object).slice(0, CHILD_ROWS);
  const rows = listed.map((child) =>
    [[objectLink(child, 'child'), ' ', html('span', { class: 'quiet wraps' }, placeUnder(step, child, object))], bytes(sizeOf(child))]);
  const { count, amount } = remainder(step, listed, object);
  if (count > 0) rows.push([[html('span', { class: 'quiet' }, `${counted(count, 'object')} not listed`)], bytes(amount)]);
  return [
    html('h3', {}, 'What it retains'),
    table('retains', ['Object', '#Retains'], rows),
    ...(count > 0 ? queryCommand('retained', hex(step.heapBase + object.offset), 'It lists the largest of them, and all by class.') : []),
  ];
}
