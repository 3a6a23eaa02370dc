// Puts the views together, and listens to the buttons and the history.

import { copy } from './command.js';
import { isTrace, trace } from './data.js';
import { byId } from './dom.js';
import { renderInspector, revealInspector } from './inspector.js';
import { keysDialog, listenToKeys, switchPane, toggleTheme } from './keys.js';
import { listenToSearchBox, searchBox } from './search.js';
import { changes, readAddress, state } from './state.js';
import { pause, renderTimeline, stepBy, togglePlay } from './timeline.js';
import { renderViews } from './views.js';

const PANES = ['views', 'inspector'].map(byId);

const scrollPositions = () => PANES.map((pane) => pane.scrollTop);

/** @param {number[]} tops */
function scrollPanes(tops) {
  for (const [index, pane] of PANES.entries()) pane.scrollTop = tops[index];
}

/** Redraws everything, keeping the keyboard's focus and the scroll positions. */
function render() {
  const focused = document.activeElement;
  const key = focused?.getAttribute('data-key');
  const [pane, tops] = [PANES.find((it) => it.contains(focused)), scrollPositions()];
  if (byId('views').dataset.view !== state.view) tops[0] = 0;
  renderTimeline();
  renderViews();
  renderInspector();
  scrollPanes(tops);
  if (!key) return;
  const wanted = key.startsWith('step-') ? `step-${state.step}` : key;
  const again = /** @type {HTMLElement | null} */ ((pane ?? document).querySelector(`[data-key="${CSS.escape(wanted)}"]`));
  (again ?? pane)?.focus({ preventScroll: true });
}

/** Follows a link, or Back and Forward, which also return to where the panes were scrolled. */
function arrive() {
  pause();
  readAddress();
  searchBox.value = state.choice.find ?? '';
  if (history.state) scrollPanes(history.state);
  else if (Object.values(state.choice).some((part) => part !== undefined)) revealInspector();
}

function start() {
  const { version, layout, arch, generations } = trace.steps[0];
  const design = generations.length > 1 ? 'Generational' : 'Single-generation';
  document.title = `${trace.title} · ZGC heap explorer`;
  document.body.classList.toggle('one-core', !isTrace);
  byId('title').textContent = trace.title;
  byId('subtitle').textContent = `${design} ZGC, layout ${layout}, JDK ${version} on ${arch}. ${trace.description.replaceAll('`', '')}`;

  const buttons = {
    previous: () => stepBy(-1),
    next: () => stepBy(1),
    play: togglePlay,
    theme: toggleTheme,
    skip: switchPane,
    link: () => copy(byId('link'), location.href, 'Copy it from the address bar'),
    'show-keys': () => keysDialog.showModal(),
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener('click', action);
  changes.addEventListener('change', render);
  changes.addEventListener('choose', revealInspector);
  changes.addEventListener('leave', () => history.replaceState(scrollPositions(), ''));
  listenToKeys();
  listenToSearchBox();
  addEventListener('popstate', arrive);
  addEventListener('resize', render);
  arrive();
}

start();
