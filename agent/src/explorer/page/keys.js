// The keyboard.

import { isTrace, trace } from './data.js';
import { byId } from './dom.js';
import { chooseOuterLevel } from './inspector.js';
import { searchBox } from './search.js';
import { state, togglePin, update } from './state.js';
import { goTo, stepBy, togglePlay } from './timeline.js';
import { VIEW_NAMES } from './views.js';

export const keysDialog = /** @type {HTMLDialogElement} */ (byId('keys'));

export function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = isDark ? 'light' : 'dark';
}

/** The control of the views that had the focus last. */
let lastViewKey = '';

/** Moves the focus to the inspector, or back to where it was in the views. */
export function switchPane() {
  const [views, inspector] = [byId('views'), byId('inspector')];
  if (!inspector.contains(document.activeElement)) return inspector.focus();
  const last = views.querySelector(`[data-key="${CSS.escape(lastViewKey)}"]`);
  /** @type {HTMLElement} */ (last ?? views).focus();
}

const TIMELINE_KEYS = {
  ArrowLeft: () => stepBy(-1),
  ArrowRight: () => stepBy(1),
  Home: () => goTo(0),
  End: () => goTo(trace.steps.length),
  p: togglePin,
};

/** @type {Record<string, (() => void) | undefined>} */
const KEYS = {
  ...(isTrace && TIMELINE_KEYS),
  ...Object.fromEntries(VIEW_NAMES.map((view, index) => [index + 1, () => update({ view })])),
  Escape: chooseOuterLevel,
  '/': () => { searchBox.focus(); searchBox.select(); },
  d: switchPane,
  t: toggleTheme,
  '?': () => keysDialog.showModal(),
};

/** @param {KeyboardEvent} event */
const isForTheBrowser = (event) => event.ctrlKey || event.metaKey || event.altKey || keysDialog.open;

/**
 * In a trace Space belongs to the timeline, whichever control has the focus. Browsers press a
 * button on the key's way down or up, so both are taken. Only a search that has begun keeps it.
 * @param {KeyboardEvent} event
 */
function onSpace(event) {
  if (event.key !== ' ' || isForTheBrowser(event) || (event.target === searchBox && searchBox.value)) return;
  event.preventDefault();
  event.stopPropagation();
  if (event.type === 'keydown' && !event.repeat) togglePlay();
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (isForTheBrowser(event) || event.defaultPrevented) return;
  if (event.target === searchBox) {
    if (event.key === 'Escape') searchBox.blur();
    return;
  }
  const isOnCheckbox = event.key === 'Enter' && event.target instanceof HTMLInputElement;
  const action = isOnCheckbox ? () => update({ showsAll: !state.showsAll }) : KEYS[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

export function listenToKeys() {
  addEventListener('keydown', onKey);
  if (isTrace) for (const type of /** @type {const} */ (['keydown', 'keyup'])) addEventListener(type, onSpace, { capture: true });
  byId('views').addEventListener('focusin', ({ target }) => {
    lastViewKey = /** @type {Element} */ (target).getAttribute('data-key') ?? lastViewKey;
  });
}
