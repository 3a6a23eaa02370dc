// What is chosen. It lives in the address, so that any view can be linked to.

import { stepAt, trace } from './data.js';

/**
 * @typedef {object} Choice What the inspector shows.
 * @property {number} [page] An offset in the page.
 * @property {number} [object] The object's number.
 * @property {number} [field] The offset of a pointer in that object.
 * @property {string} [root] The address of a root's slot.
 */

/** @type {{step: number, choice: Choice, pin?: number, showsAll: boolean}} */
export const state = { step: 0, choice: {}, showsAll: false };

/** Fires `change` after any change, and `choose` when the reader has picked something. */
export const changes = new EventTarget();

export const currentStep = () => stepAt(state.step);

/** The object that the drawings centre on. */
export function focusedObject() {
  const step = currentStep();
  const root = step.roots.find(({ slot }) => slot === state.choice.root);
  return root ? step.byOffset.get(root.target) : step.byId.get(state.choice.object ?? state.pin ?? 0);
}

/** @param {Partial<typeof state>} change */
export function update(change) {
  Object.assign(state, change);
  state.step = Math.max(0, Math.min(trace.steps.length - 1, state.step));
  const { page, ...rest } = state.choice;
  const parts = {
    step: state.step,
    page: page === undefined ? undefined : `0x${page.toString(16)}`,
    ...rest,
    pin: state.pin,
    all: state.showsAll ? 1 : undefined,
  };
  const given = Object.entries(parts).filter(([, value]) => value !== undefined);
  changes.dispatchEvent(new Event('change'));
  history.replaceState(null, '', `#${given.map((part) => part.join('=')).join('&')}`);
}

/** @param {Choice} choice */
export function choose(choice) {
  update({ choice });
  changes.dispatchEvent(new Event('choose'));
}

/** @param {import('./data.js').Reference} reference */
export const chooseReference = ({ holder, slot, root }) =>
  choose(root ? { root: root.slot } : { object: holder?.id, field: slot?.offset });

export function togglePin() {
  const { object } = state.choice;
  update({ pin: state.pin === object ? undefined : object });
}

/** Takes the state from the address. An object may be given by its number or by its address. */
export function readAddress() {
  const parts = new URLSearchParams(location.hash.slice(1));
  const number = (/** @type {string} */ name) => {
    const value = Number(parts.get(name) || NaN);
    return Number.isSafeInteger(value) && value >= 0 ? value : undefined;
  };
  const step = Math.min(number('step') ?? 0, trace.steps.length - 1);
  const { byOffset, heapBase } = stepAt(step);
  const object = (/** @type {string} */ name) =>
    byOffset.get((number(name) ?? 0) - heapBase)?.id ?? number(name);
  const root = parts.get('root') ?? undefined;
  const choice = { page: number('page'), object: object('object'), field: number('field'), root };
  update({ step, choice, pin: object('pin'), showsAll: parts.has('all') });
}
