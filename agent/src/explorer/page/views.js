// The tabs, and the cards that each of them shows.

import { agesCard } from './ages.js';
import { byId, fill, html } from './dom.js';
import { graphCard, hasGraph } from './graph.js';
import { mapCard } from './heap-map.js';
import { pilesCard, treeCard } from './retention.js';
import { VIEWS, currentStep, state, update } from './state.js';
import { threadsCard } from './thread-view.js';

/** @import { Step } from './data.js' */
/** @import { Child } from './dom.js' */
/** @import { View } from './state.js' */

/** @type {Record<string, (step: Step, card: HTMLElement) => Child[]>} */
const CARDS = {
  piles: pilesCard,
  tree: treeCard,
  map: mapCard,
  graph: graphCard,
  ages: agesCard,
  threads: (step) => threadsCard(step, state.view === 'summary'),
};

export const VIEW_NAMES = /** @type {View[]} */ (Object.keys(VIEWS));

export function renderViews() {
  const step = currentStep();
  fill(byId('tabs'), VIEW_NAMES.map((view, index) => html('button', {
    type: 'button', 'data-key': `view-${view}`, 'aria-current': view === state.view && 'page', title: `Key ${index + 1}`,
    click: () => update({ view }),
  }, VIEWS[view])));
  const shown = {
    summary: ['piles', 'ages', 'threads'],
    retained: ['tree'],
    map: ['map', hasGraph(step) ? 'graph' : 'ages'],
    threads: ['threads'],
  }[state.view];
  byId('views').dataset.view = state.view;
  // A drawing measures its card, so all are shown or hidden before any is filled.
  for (const name of Object.keys(CARDS)) byId(`${name}-card`).hidden = !shown.includes(name);
  for (const [name, contents] of Object.entries(CARDS)) {
    const card = byId(`${name}-card`);
    const children = card.hidden ? [] : contents(step, card);
    if (children[0] !== card.firstChild) fill(card, ...children);
  }
}
