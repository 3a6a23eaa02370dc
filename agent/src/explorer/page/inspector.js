// The panel that shows what is chosen, under the trail that leads to it.

import { pageGroupView } from './ages.js';
import { classView } from './class-view.js';
import { pageAt } from './data.js';
import { aside, byId, fill, html, link } from './dom.js';
import { hex, nameOf, spaced, threadName } from './format.js';
import { objectView } from './object-view.js';
import { heapView } from './overview.js';
import { pageView } from './page-view.js';
import { pointerView, rootView } from './pointer-view.js';
import { addressView, findView } from './search.js';
import { choose, currentStep, state } from './state.js';
import { threadView } from './thread-view.js';

/** @typedef {{name: string, choice: import('./state.js').Choice, view: () => import('./dom.js').Leaf[]}} Level */

/**
 * The way from the whole heap down to what is chosen.
 * @returns {Level[]}
 */
function levels() {
  const [step, { choice }] = [currentStep(), state];
  const { pages, address, find, class: className } = choice;
  const root = step.bySlot.get(choice.root ?? '');
  const thread = step.threads.find(({ key }) => key === choice.thread) ?? step.threadAt.get(root?.thread ?? -1);
  const threadKey = choice.thread ?? thread?.key;
  const [id, object] = [choice.object, step.byId.get(choice.object ?? 0)];
  const slot = object?.slots.find(({ offset }) => offset === choice.field);
  const [page, pointer] = [object ? pageAt(step, object.offset)?.start : choice.page, slot?.pointer];
  /** @type {(Level | false | undefined)[]} */
  const all = [
    { name: 'Heap', choice: {}, view: () => heapView(step) },
    find !== undefined && { name: 'Search', choice, view: () => findView(step, find) },
    address !== undefined && { name: 'Address', choice, view: () => addressView(step, BigInt(address)) },
    className !== undefined && { name: 'Class', choice, view: () => classView(step, className) },
    pages !== undefined && { name: 'Pages', choice, view: () => pageGroupView(step, pages) },
    threadKey !== undefined && { name: thread ? `Thread ${threadName(thread)}` : 'Thread', choice: { thread: threadKey }, view: () => threadView(step, threadKey) },
    page !== undefined && { name: `Page ${hex(page)}`, choice: { page }, view: () => pageView(step, page) },
    id !== undefined && { name: object ? nameOf(object) : `#${id}`, choice: { object: id }, view: () => objectView(step, id) },
    slot && pointer && { name: slot.name, choice, view: () => pointerView(step, pointer) },
    choice.root !== undefined && {
      name: root ? `${spaced(root.kind)} root at ${root.slot}` : 'Root',
      choice,
      view: () => (root ? rootView(step, root) : [aside('This root holds no object in this step.')]),
    },
  ];
  return all.flatMap((level) => level || []);
}

export const chooseOuterLevel = () => choose(levels().at(-2)?.choice ?? {});

export function renderInspector() {
  const trail = levels();
  const crumbs = trail.map(({ name, choice }, index) =>
    html('span', {}, index < trail.length - 1 ? link(`up-${index}`, () => choose(choice), name) : name));
  const nav = trail.length > 1 && html('nav', { class: 'trail', 'aria-label': 'Trail' }, crumbs);
  byId('inspector').classList.toggle('results', state.choice.find !== undefined);
  fill(byId('inspector'), nav, trail[trail.length - 1].view());
}

/** In a narrow window the inspector is under the views, and out of sight. */
export function revealInspector() {
  const inspector = byId('inspector');
  inspector.scrollTop = 0;
  const { top } = inspector.getBoundingClientRect();
  if (top >= 0 && top <= innerHeight * 0.8) return;
  inspector.scrollIntoView();
  if (!inspector.contains(document.activeElement)) inspector.focus({ preventScroll: true });
}
