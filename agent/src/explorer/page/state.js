// What is chosen. It lives in the address, so that any view can be linked to and Back returns to it.

import { isTrace, objectNamed, stepAt, trace, wordIn } from './data.js';
import { hex } from './format.js';

/**
 * @typedef {object} Choice What the inspector shows.
 * @property {number} [page] An offset in the page.
 * @property {string} [pages] A group of pages, by age or by fullness.
 * @property {number} [object] The object's number.
 * @property {number} [field] The offset of a pointer in that object.
 * @property {string} [address] An address or pointer that names no object of the page.
 * @property {string} [root] The address of a root's slot.
 * @property {string} [thread] A thread's key.
 * @property {string} [class] A class's name, as the JVM spells it.
 * @property {string} [find] What is being searched for.
 */

export const VIEWS = { summary: 'Summary', retained: 'Dominator tree', map: 'Heap map', threads: 'Threads' };
/** @typedef {keyof typeof VIEWS} View */
/** @type {View} */
const FIRST_VIEW = isTrace ? 'map' : 'summary';

/** @type {{step: number, view: View, choice: Choice, pin?: number, showsAll: boolean}} */
export const state = { step: 0, view: FIRST_VIEW, choice: {}, showsAll: false };

/**
 * Fires `change` after any change, `choose` when the reader has picked something, and `leave`
 * before a new entry of the history is made.
 */
export const changes = new EventTarget();

export const currentStep = () => stepAt(state.step);

/** Draws the page again, after a change that is not worth a link. */
export const redraw = () => changes.dispatchEvent(new Event('change'));

/** The object that the drawings centre on. */
export function focusedObject() {
  const step = currentStep();
  const root = step.bySlot.get(state.choice.root ?? '');
  return root ? step.byOffset.get(root.target) : step.byId.get(state.choice.object ?? state.pin ?? 0);
}

function fragment() {
  const step = currentStep();
  const { page, object, address, ...rest } = state.choice;
  // In one core an address stays true when the page is made again, and a number does not.
  const shown = isTrace ? undefined : step.byId.get(object ?? 0);
  const parts = {
    step: isTrace ? state.step : undefined,
    view: state.view === FIRST_VIEW ? undefined : state.view,
    page: page === undefined ? undefined : hex(page),
    object: shown ? hex(step.heapBase + shown.offset) : object ?? address,
    ...rest,
    pin: state.pin,
    all: state.showsAll ? 1 : undefined,
  };
  const given = Object.entries(parts).flatMap(([name, value]) => (value === undefined ? [] : [[name, String(value)]]));
  return `#${new URLSearchParams(given)}`;
}

/** @type {string | undefined} */
let currentRun;

/**
 * Each change is an entry of the history, but a `run` of changes of one kind, such as steps or
 * typed letters, is one entry in all.
 * @type {(change: Partial<typeof state>, run?: string) => void}
 */
export function update(change, run) {
  const before = fragment();
  Object.assign(state, change);
  state.step = Math.max(0, Math.min(trace.steps.length - 1, state.step));
  const continuesRun = run !== undefined && run === currentRun;
  const isNewEntry = !continuesRun && fragment() !== before;
  if (isNewEntry) changes.dispatchEvent(new Event('leave'));
  // A browser may refuse changes of the history that come too fast, so the drawing goes first.
  redraw();
  if (continuesRun) history.replaceState(null, '', fragment());
  if (!isNewEntry) return;
  history.pushState(null, '', fragment());
  currentRun = run;
}

/** @type {(choice: Choice, run?: string) => void} */
export function choose(choice, run) {
  update({ choice }, run);
  currentRun = undefined;
  changes.dispatchEvent(new Event('choose'));
}

/** @param {import('./data.js').Reference} reference */
export const chooseReference = ({ holder, slot, root }) =>
  choose(root ? { root: root.slot } : { object: holder?.id, field: slot?.offset });

export function togglePin() {
  const { object } = state.choice;
  update({ pin: state.pin === object ? undefined : object });
}

/** An object's number, as opposed to an address. */
const NUMBER = /^\d{1,7}$/;

/** Takes the state from the address. An object may be given by its number or by its address. */
export function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1).replace(/^(?=0x)/i, 'object='));
  const text = (/** @type {string} */ name) => parts.get(name) || undefined;
  const number = (/** @type {string} */ name) => {
    const value = Number(text(name));
    return Number.isSafeInteger(value) && value >= 0 ? value : undefined;
  };
  const word = (/** @type {string} */ name) => (NUMBER.test(text(name) ?? '') ? undefined : wordIn(text(name) ?? ''));
  const wanted = word('object');
  const first = wanted === undefined ? 0 : trace.steps.findIndex((_, index) => objectNamed(stepAt(index), wanted));
  const step = Math.min(number('step') ?? Math.max(0, first), trace.steps.length - 1);
  const id = (/** @type {string} */ name) => {
    const address = word(name);
    return address === undefined ? number(name) : objectNamed(stepAt(step), address)?.id;
  };
  const object = id('object');
  const choice = {
    page: number('page'),
    pages: text('pages'),
    object,
    field: number('field'),
    address: object === undefined && wanted !== undefined ? hex(wanted) : undefined,
    root: text('root'),
    thread: text('thread'),
    class: text('class'),
    find: text('find') ?? (object === undefined && wanted === undefined ? text('object') : undefined),
  };
  const view = Object.keys(VIEWS).find((name) => name === text('view')) ?? FIRST_VIEW;
  Object.assign(state, { step, view, choice, pin: id('pin'), showsAll: parts.has('all') });
  currentRun = undefined;
  redraw();
}
