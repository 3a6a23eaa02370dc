// The inspector's view of a pointer: its bits, and the steps that the decoder's barrier took.

import { wordDiagram } from './bits.js';
import { aside, badge, code, facts, html } from './dom.js';
import { capitalised, fullWord, spaced } from './format.js';
import { targetLink, threadLink, titled } from './overview.js';

/** @import { Pointer, Root, Step } from './data.js' */
/** @import { Leaf } from './dom.js' */

/** @param {Pointer} pointer */
export const verdictBadge = ({ verdict }) => badge(verdict, verdict === 'unmarked' ? 'bad colour' : verdict);

/** @type {(step: Step, pointer: Pointer) => Leaf[]} */
export function pointerView(step, pointer) {
  const path = pointer.steps.map(({ title, text, entry }) =>
    html('li', { 'data-step': title }, html('p', {}, html('b', {}, title), ' ', text), entry && wordDiagram(...entry)));
  const target = pointer.target !== null && html('span', { class: 'end' }, '→ ', targetLink(step, pointer.target));
  return [
    titled(html('h2', { id: 'word' }, code(fullWord(pointer.word))), verdictBadge(pointer), target),
    ...wordDiagram(pointer.word, pointer.fields),
    html('h3', {}, 'The load barrier’s path'),
    html('ol', { class: 'path' }, path),
  ];
}

/** @type {(step: Step, root: Root) => Leaf[]} */
export function rootView(step, root) {
  const thread = step.threadAt.get(root.thread ?? -1);
  const about = facts([
    ['Root', capitalised(root.name)],
    thread !== undefined && ['Thread', threadLink(thread, 'owner')],
    ['Slot', root.word === null ? 'A register' : code(root.slot)],
    !root.pointer && root.word !== null && ['Holds', code(fullWord(root.word))],
    !root.pointer && ['Object', targetLink(step, root.target)],
  ]);
  if (root.pointer) return [about, ...pointerView(step, root.pointer)];
  return [
    titled(html('h2', {}, `${capitalised(spaced(root.kind))} root`)),
    about,
    root.word !== null && aside('The word alone does not lead to the object. In stacks and compiled code the colour is kept for the whole frame or method, and the load barrier goes by that.'),
  ];
}
