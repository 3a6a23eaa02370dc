// Puts the views together, and listens to the buttons and keys.

import { pageAt, trace } from './data.js';
import { aside, byId, fill, html, link } from './dom.js';
import { hex, nameOf, spaced } from './format.js';
import { renderGraph } from './graph.js';
import { renderMap } from './heap-map.js';
import { objectView } from './object-view.js';
import { heapView } from './overview.js';
import { pageView } from './page-view.js';
import { pointerView, rootView } from './pointer-view.js';
import { changes, choose, currentStep, readAddress, state, togglePin } from './state.js';
import { goTo, renderTimeline, togglePlay } from './timeline.js';

/** @typedef {{name: string, choice: import('./state.js').Choice, view: () => import('./dom.js').Leaf[]}} Level */

/**
 * The way from the whole heap down to what is chosen.
 * @returns {Level[]}
 */
function levels() {
  const [step, { choice }] = [currentStep(), state];
  const root = step.roots.find(({ slot }) => slot === choice.root);
  const [id, object] = [choice.object, step.byId.get(choice.object ?? 0)];
  const slot = object?.slots.find(({ offset }) => offset === choice.field);
  const [page, pointer] = [object ? pageAt(step, object.offset)?.start : choice.page, slot?.pointer];
  /** @type {(Level | false | undefined)[]} */
  const all = [
    { name: 'Heap', choice: {}, view: () => heapView(step) },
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

function renderInspector() {
  const trail = levels();
  const crumbs = trail.map(({ name, choice }, index) =>
    html('span', {}, index < trail.length - 1 ? link(`up-${index}`, () => choose(choice), name) : name));
  const nav = trail.length > 1 && html('nav', { class: 'trail', 'aria-label': 'Trail' }, crumbs);
  fill(byId('inspector'), nav, trail[trail.length - 1].view());
}

/** Redraws everything, keeping the keyboard's focus and the scroll positions. */
function render() {
  const focused = document.activeElement;
  const key = focused?.getAttribute('data-key');
  const wasInInspector = byId('inspector').contains(focused);
  const scrolls = ['views', 'inspector'].map(byId).map((pane) => ({ pane, top: pane.scrollTop }));
  renderTimeline();
  renderMap();
  renderGraph();
  renderInspector();
  for (const { pane, top } of scrolls) pane.scrollTop = top;
  if (!key) return;
  const wanted = key.startsWith('step-') ? `step-${state.step}` : key;
  const again = /** @type {HTMLElement | null} */ (document.querySelector(`[data-key="${CSS.escape(wanted)}"]`));
  (again ?? (wasInInspector ? byId('inspector') : undefined))?.focus({ preventScroll: true });
}

function revealInspector() {
  const inspector = byId('inspector');
  inspector.scrollTop = 0;
  const { top } = inspector.getBoundingClientRect();
  if (top < 0 || top > innerHeight * 0.8) inspector.scrollIntoView();
}

function toggleTheme() {
  const { dataset } = document.documentElement;
  const isDark = dataset.theme ? dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  dataset.theme = isDark ? 'light' : 'dark';
}

async function copyLink() {
  const button = byId('link');
  try {
    await navigator.clipboard.writeText(location.href);
    button.textContent = 'Copied';
  } catch {
    button.textContent = 'Copy it from the address bar';
  }
  setTimeout(() => { button.textContent = 'Copy link'; }, 2000);
}

const keysDialog = /** @type {HTMLDialogElement} */ (byId('keys'));

const TIMELINE_KEYS = {
  ArrowLeft: () => goTo(state.step - 1),
  ArrowRight: () => goTo(state.step + 1),
  Home: () => goTo(0),
  End: () => goTo(trace.steps.length),
  ' ': togglePlay,
  p: togglePin,
};

/** @type {Record<string, (() => void) | undefined>} */
const KEYS = {
  ...(trace.steps.length > 1 && TIMELINE_KEYS),
  Escape: () => choose(levels().at(-2)?.choice ?? {}),
  t: toggleTheme,
  '?': () => keysDialog.showModal(),
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey || event.defaultPrevented || keysDialog.open) return;
  if (event.key === ' ' && event.target instanceof Element && event.target.matches('button, input')) return;
  const action = KEYS[event.key.length === 1 ? event.key.toLowerCase() : event.key];
  if (!action) return;
  event.preventDefault();
  action();
}

function start() {
  const { version, layout, arch, generations } = trace.steps[0];
  const design = generations.length > 1 ? 'Generational' : 'Single-generation';
  document.title = `${trace.title} · ZGC heap explorer`;
  byId('title').textContent = trace.title;
  byId('subtitle').textContent = `${design} ZGC, layout ${layout}, JDK ${version} on ${arch}. ${trace.description.replaceAll('`', '')}`;

  const buttons = {
    previous: TIMELINE_KEYS.ArrowLeft,
    next: TIMELINE_KEYS.ArrowRight,
    play: togglePlay,
    theme: toggleTheme,
    link: copyLink,
    'show-keys': () => keysDialog.showModal(),
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener('click', action);
  changes.addEventListener('change', render);
  changes.addEventListener('choose', revealInspector);
  addEventListener('keydown', onKey);
  addEventListener('hashchange', readAddress);
  addEventListener('resize', render);
  readAddress();
}

start();
