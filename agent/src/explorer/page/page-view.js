// The inspector's view of a page: its objects, its live map and the tables that cover it.

import { rememberedSection } from './barriers.js';
import { covers, pageAt } from './data.js';
import { aside, badge, code, facts, html, table } from './dom.js';
import { bytes, capitalised, counted, grouped, hex, kindOf } from './format.js';
import { objectLink, titled } from './overview.js';

/** @import { HeapObject, Page, Step, Table } from './data.js' */
/** @import { Leaf } from './dom.js' */

const MOST_ROWS = 300;

/** @param {HeapObject} object */
export const markBadge = ({ mark }) =>
  badge(mark === 'unmarked' ? 'plain' : mark, mark === 'allocating' ? 'in a new page' : mark);

/** @type {(page: Page) => Leaf[]} */
function liveMapSection({ start, used, allocating, marked, liveMap }) {
  if (allocating) return [aside('None. The page is newer than the last mark start, so the collector takes all of it for live.')];
  if (marked === null) return [aside('This cycle has marked nothing in the page.')];
  if (!liveMap) return [aside(`${counted(marked, 'object')} marked. The drawing is left out.`)];
  const columns = [...liveMap.columns].map((digit) => html('span', { style: `height: ${(100 * Number(digit)) / 9}%` }));
  return [
    html('div', { class: 'live-map', role: 'img', 'aria-label': 'Marks from start to top' }, columns),
    html('div', { class: 'ends' }, code(`start ${hex(start)}`), code(`top ${hex(start + used)}`)),
    aside(`${counted(marked, 'object')} marked, each at its first byte. A column covers ${bytes(liveMap.columnBytes)}.`),
  ];
}

/** @type {(step: Step, forwarding: Table) => Leaf[]} */
function tableSection(step, { generation, start, slots, count, unfinished, inPlace, entries }) {
  const rows = entries.map(([slot, fromIndex, from, to]) => {
    const object = step.byOffset.get(to);
    return [slot, fromIndex, code(hex(from)), code(hex(to)), object && objectLink(object, 'moved')];
  });
  const progress = unfinished
    ? 'An object without an entry has not moved yet.'
    : 'It is finished, and stays until the next marking has healed every stale pointer.';
  return [
    html('h3', {}, `${generation === 'single' ? '' : generation} forwarding table`),
    aside(`${counted(count, 'entry', 'entries')} in ${counted(slots, 'slot')}, for the page that began at ${hex(start)}. `,
      inPlace && 'The objects stay in that page. ', progress),
    rows.length > 0 && table('forwarding', ['#Slot', '#Index', 'From', 'To', 'Object'], rows),
    rows.length < count && aside(`${grouped(count - rows.length)} entries are left out.`),
  ];
}

/** @type {(step: Step, page: Page) => Leaf[]} */
function objectsSection(step, page) {
  const objects = step.objects.filter(({ offset }) => covers(page, offset)).slice(0, MOST_ROWS);
  const rows = objects.map((object) =>
    [code(hex(object.offset)), objectLink(object), grouped(object.size), markBadge(object)]);
  return [
    html('h3', {}, 'Reachable objects'),
    rows.length > 0 && table('objects', ['Offset', 'Object', '#Bytes', 'Live map'], rows),
    page.objects === 0 && aside('None.'),
    rows.length < page.objects && aside(`${grouped(page.objects - rows.length)} of ${grouped(page.objects)} are left out. Search for an address to bring one in.`),
  ];
}

/** @type {(step: Step, offset: number) => Leaf[]} */
export function pageView(step, offset) {
  const page = pageAt(step, offset);
  const tables = step.tables.filter((it) => covers(it, offset) || (page && covers(page, it.start)));
  const forwarding = tables.flatMap((it) => tableSection(step, it));
  if (!page) {
    return [titled(html('h2', {}, `Granule ${hex(offset)}`)), aside(step.hasEveryPage ? 'No page is here in this step.' : 'No page that is on the map is here.'), ...forwarding];
  }
  return [
    titled(html('h2', {}, `Page ${hex(page.start)}`), page.selected && badge('forward', 'relocation set')),
    facts([
      ['Type', `${capitalised(kindOf(page))}: ${bytes(page.size)}, objects aligned to ${bytes(2 ** page.shift)}`],
      ['Used', `${bytes(page.used)}, up to `, code(hex(page.start + page.used))],
      ['Reachable', `${counted(page.objects, 'object')}, ${bytes(page.live)}`],
      ['Seqnum', page.seqnum],
    ]),
    html('h3', {}, 'Live map'),
    ...liveMapSection(page),
    ...rememberedSection(step, page),
    ...(page.selected ? [...forwarding, ...objectsSection(step, page)] : [...objectsSection(step, page), ...forwarding]),
  ];
}
