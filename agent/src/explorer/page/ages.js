// The pages by age, and by how much of each is reachable.

import { groupedBy } from './data.js';
import { aside, classes, facts, html, legend, link, table } from './dom.js';
import { bytes, capitalised, counted, grouped, hex, hueOf, kindOf, lifeOf, percent } from './format.js';
import { cardHeading, titled } from './overview.js';
import { choose, state, update } from './state.js';

/** @import { Page, PageGroup, Step } from './data.js' */
/** @import { Child, Leaf } from './dom.js' */

/** As the agent groups them. */
const BANDS = 10;
const MOST_PAGES = 200;

/** @param {Page | PageGroup} page */
const ageKey = ({ generation, age }) => (generation === 'young' ? `age-${age}` : generation);

/** @param {Page | PageGroup} page */
const bandKey = (page) =>
  `band-${'band' in page ? page.band : Math.min(BANDS - 1, Math.floor((BANDS * page.live) / page.size))}`;

/** @param {number} band */
const bandName = (band) => `${(100 * band) / BANDS} to ${(100 * (band + 1)) / BANDS}% reachable`;

/** @param {PageGroup} group */
const ageName = (group) => capitalised(lifeOf(group) || 'all pages');

/** @param {PageGroup[]} groups */
function totalOf(groups) {
  const sum = (/** @type {'pages' | 'size' | 'used' | 'live'} */ key) => groups.reduce((total, group) => total + group[key], 0);
  // While a page is compacted in place, live objects lie above its top.
  return { pages: sum('pages'), size: sum('size'), live: sum('live'), garbage: Math.max(0, sum('used') - sum('live')) };
}

/** @type {(hue: string, total: {size: number, live: number, garbage: number}, widest: number) => HTMLElement} */
const gauge = (hue, { size, live, garbage }, widest) => html('div', { class: `gauge ${hue}`, style: `width: ${(100 * size) / widest}%` },
  html('span', { class: 'live', style: `width: ${(100 * live) / size}%` }),
  html('span', { class: 'dead', style: `width: ${(100 * garbage) / size}%` }));

/** @param {Step} step */
function agesTable(step) {
  const ages = [...groupedBy(step.pageGroups, ageKey)].map(([key, groups]) => ({ key, first: groups[0], total: totalOf(groups) }));
  const widest = Math.max(...ages.map(({ total }) => total.size));
  const rows = ages.map(({ key, first, total }) => [
    [link(`pages-${key}`, () => choose({ pages: key }), ageName(first)), gauge(hueOf(first), total, widest)],
    grouped(total.pages), bytes(total.live), bytes(total.garbage),
  ]);
  return table('ages', ['Age', '#Pages', '#Reachable', '#Garbage'], rows);
}

/** @param {Step} step */
function bandsChart(step) {
  const bands = Array.from({ length: BANDS }, (_, band) => step.pageGroups.filter((group) => group.band === band));
  const tallest = Math.max(...bands.map((groups) => totalOf(groups).size));
  const columns = bands.map((groups, band) => {
    const [{ pages, size }, key] = [totalOf(groups), `band-${band}`];
    const label = `${bandName(band)}: ${counted(pages, 'page')}, ${bytes(size)}`;
    const parts = [...groupedBy(groups, hueOf)].map(([hue, same]) =>
      html('span', { class: `part ${hue}`, style: `--part: ${totalOf(same).size / tallest}` }));
    return html('button', {
      type: 'button', class: classes(state.choice.pages === key && 'current'), 'data-key': `pages-${key}`, title: label, 'aria-label': label,
      disabled: pages === 0, click: () => choose({ pages: key }),
    }, pages > 0 && grouped(pages), parts);
  });
  const axis = html('div', { class: 'ends small' }, ['0%', 'of the page is reachable', '100%'].map((text) => html('span', {}, text)));
  return [html('div', { class: 'bands' }, columns), axis];
}

/** @type {(step: Step) => Child[]} */
export function agesCard(step) {
  const map = state.view !== 'map' && link('to-map', () => update({ view: 'map' }), 'Heap map');
  if (step.pageGroups.length === 0) return [cardHeading('Pages by age'), aside('The heap has no page.')];
  const sparse = totalOf(step.pageGroups.filter(({ band }) => band < BANDS / 2));
  const sample = (/** @type {string} */ name) => html('span', { class: 'gauge sample eden' }, html('span', { class: name, style: 'width: 100%' }));
  return [
    cardHeading('Pages by age', '', map),
    agesTable(step),
    legend([[sample('live'), 'reachable'], [sample('dead'), 'garbage, gaps'], [sample(''), 'not yet used']]),
    html('h3', {}, 'Fragmentation'),
    bandsChart(step),
    aside(sparse.pages === 0 ? 'Every page is at least half reachable.'
      : `${counted(sparse.pages, 'page is', 'pages are')} less than half reachable, and take${sparse.pages === 1 ? 's' : ''} ${bytes(sparse.size)} to hold ${bytes(sparse.live)}.`),
  ];
}

/** @type {(step: Step, key: string) => Leaf[]} */
export function pageGroupView(step, key) {
  const isIn = (/** @type {Page | PageGroup} */ page) => ageKey(page) === key || bandKey(page) === key;
  const groups = step.pageGroups.filter(isIn);
  if (groups.length === 0) return [titled(html('h2', {}, 'Pages')), aside('No page is in this group in this step.')];
  const total = totalOf(groups);
  const pages = step.pages.filter(isIn).sort((a, b) => (b.used - b.live) - (a.used - a.live)).slice(0, MOST_PAGES);
  const rows = pages.map((page) => {
    const garbage = Math.max(0, page.used - page.live);
    return [
      [link(`listed-${hex(page.start)}`, () => choose({ page: page.start }), hex(page.start)), ' ',
        html('span', { class: 'quiet' }, kindOf(page)), gauge(hueOf(page), { ...page, garbage }, page.size)],
      bytes(page.live), bytes(garbage),
    ];
  });
  return [
    titled(html('h2', {}, key.startsWith('band') ? `Pages ${bandName(groups[0].band)}` : ageName(groups[0]))),
    facts([
      ['Pages', `${grouped(total.pages)}, which take ${bytes(total.size)}`],
      ['Reachable', `${bytes(total.live)} (${percent(total.live, total.size)})`],
      ['Garbage', bytes(total.garbage)],
    ]),
    html('h3', {}, 'Most garbage first'),
    table('pages', ['Page', '#Reachable', '#Garbage'], rows),
    rows.length < total.pages && aside(`${grouped(total.pages - rows.length)} more are not listed.`),
  ];
}
