// Decides which objects the graph draws, and where. Each page is a band of boxes.

import { GRANULE, covers, pageAt } from './data.js';
import { hex, hueOf, kindOf, typeOf } from './format.js';
import { focusedObject, state } from './state.js';

/** @import { HeapObject, Root, Step } from './data.js' */
/** @typedef {{key: string, object?: HeapObject, root?: Root, isGhost?: boolean, x: number, y: number,
 *   width: number}} Box */
/** @typedef {{start: number, isBig: boolean, title: string, detail: string, hue: string, boxes: Box[],
 *   x: number, y: number, width: number, height: number}} Band */

export const BOX = { narrow: 84, wide: 170, height: 40, gap: 22, above: 18 };
const BAND = { heading: 10, padding: 12, below: 8, gap: 6, shelfGap: 14, narrowest: 2 };
/** More boxes than this are no longer a picture. */
const MOST_OBJECTS = 48;
const MOST_NEIGHBOURS = 16;
/** Letters that a narrow box has room for. */
const SHORT_TITLE = 6;
const PROGRAM_ROOTS = ['jni-global', 'jni-local', 'frame', 'weak'];

/** @param {HeapObject} object */
export const boxTitle = (object) => typeOf({ ...object, length: undefined });

/** @param {HeapObject} object */
const isLibraryClass = (object) => /^(\[+[A-Z]$|(\[+L)?(java|jdk|sun)\.)/.test(object.class);

/** @param {HeapObject} object */
const isRuntimeObject = (object) => /^java\.lang\.(Class|Module|Thread)$|ClassLoader$/.test(object.class);

/**
 * The objects that the program made, as opposed to mirrors, loaders and threads and their parts.
 * @param {Step} step
 */
function programObjects(step) {
  const held = step.roots.filter(({ kind }) => PROGRAM_ROOTS.includes(kind)).map(({ target }) => target);
  const seeds = step.objects.filter((object) => held.includes(object.offset) || !isLibraryClass(object));
  const found = new Set(seeds.filter((object) => !isRuntimeObject(object)));
  for (const object of found) {
    for (const { pointer } of object.slots) {
      const target = step.byOffset.get(pointer?.target ?? -1);
      if (target && !isRuntimeObject(target)) found.add(target);
    }
  }
  return found;
}

/** @type {(step: Step, centre: HeapObject) => HeapObject[]} */
function neighboursOf(step, centre) {
  const others = step.references.flatMap(({ holder, target }) => {
    const other = holder === centre ? step.byOffset.get(target) : target === centre.offset && holder;
    return other ? [other] : [];
  });
  const onPath = step.byOffset.get(centre.via?.holder ?? -1);
  return [centre, ...(onPath ? [onPath] : []), ...others.slice(0, MOST_NEIGHBOURS)];
}

/**
 * @param {Step} step
 * @returns {{scope: 'all' | 'program' | 'neighbours', objects: Set<HeapObject>, canShowAll: boolean}}
 */
export function objectsToDraw(step) {
  const isWhole = step.objects.length === step.objectCount;
  const canShowAll = isWhole && step.objectCount <= 4 * MOST_OBJECTS;
  if (canShowAll && state.showsAll) return { scope: 'all', objects: new Set(step.objects), canShowAll };
  const [centre, own] = [focusedObject(), isWhole ? programObjects(step) : undefined];
  if (own && own.size <= MOST_OBJECTS && (!centre || own.has(centre))) {
    return { scope: 'program', objects: own, canShowAll };
  }
  return { scope: 'neighbours', objects: new Set(centre && neighboursOf(step, centre)), canShowAll };
}

/** @type {(step: Step, objects: Set<HeapObject>) => Band[]} */
function bandsOf(step, objects) {
  /** @type {Map<string, Band>} */
  const bands = new Map();
  /** @type {(range: {start: number, size: number}, detail: string, hue: string, box: Omit<Box, 'x' | 'y' | 'width'>) => void} */
  const add = ({ start, size }, detail, hue, box) => {
    const title = start < 0 ? 'Roots' : hex(start);
    const band = bands.get(title + hue) ?? { start, isBig: size > GRANULE, title, detail, hue, boxes: [], x: 0, y: 0, width: 0, height: 0 };
    band.boxes.push({ ...box, x: 0, y: 0, width: 0 });
    bands.set(title + hue, band);
  };
  const idOf = (/** @type {Root} */ { target }) => step.byOffset.get(target)?.id ?? 0;
  const held = step.roots.filter(({ target }) => objects.has(/** @type {HeapObject} */ (step.byOffset.get(target))));
  for (const root of held.sort((a, b) => idOf(a) - idOf(b))) {
    add({ start: -1, size: 0 }, 'outside the heap', '', { key: root.slot, root });
  }

  const moved = [...objects].filter(({ from, offset }) => from !== undefined && from !== offset);
  const copies = [
    ...[...objects].map((object) => ({ object, at: object.offset, isGhost: false })),
    ...moved.map((object) => ({ object, at: object.from ?? 0, isGhost: true })),
  ];
  for (const { object, at, isGhost } of copies.sort((a, b) => a.at - b.at)) {
    const [page, table] = [pageAt(step, at), step.tables.find((it) => covers(it, at))];
    const box = { key: `${isGhost ? 'ghost' : 'object'}-${object.id}`, object, isGhost };
    if (page && (!isGhost || (page.selected && !table?.inPlace))) add(page, kindOf(page), hueOf(page), box);
    else if (table) add(table, table.inPlace ? 'before compaction' : 'vacated', 'vacated', box);
  }
  const isInUse = (/** @type {Band} */ band) => Number(band.hue !== 'vacated');
  return [...bands.values()].sort((a, b) =>
    Number(a.isBig) - Number(b.isBig) || a.start - b.start || isInUse(a) - isInUse(b));
}

/**
 * Places the boxes on a grid. Each small page has a shelf, so that old and new copies line up.
 * The bigger pages hold few objects, and share the last shelves.
 * @type {(step: Step, objects: Set<HeapObject>, width: number) => {bands: Band[], height: number}}
 */
export function layOut(step, objects, width) {
  const longest = Math.max(...[...objects].map((object) => boxTitle(object).length));
  const boxWidth = longest <= SHORT_TITLE ? BOX.narrow : Math.min(BOX.wide, 44 + 8 * longest, width / 2 - BOX.gap - 2);
  const [across, down] = [boxWidth + BOX.gap, BOX.above + BOX.height + BAND.below];
  const columns = Math.max(1, Math.floor((width + BOX.gap - 2 * BAND.padding) / across));
  const bands = bandsOf(step, objects);
  let [x, y, shelfHeight] = [0, 0, 0];
  for (const [position, band] of bands.entries()) {
    const span = Math.min(columns, Math.max(BAND.narrowest, band.boxes.length));
    band.width = span * across - BOX.gap + 2 * BAND.padding;
    band.height = BAND.heading + Math.ceil(band.boxes.length / columns) * down;
    const mayShare = band.isBig && bands[position - 1]?.isBig;
    if (x > 0 && (!mayShare || x + band.width > width)) [x, y] = [0, y + shelfHeight + BAND.shelfGap];
    [band.x, band.y, shelfHeight] = [x, y, Math.max(band.height, x > 0 ? shelfHeight : 0)];
    for (const [index, box] of band.boxes.entries()) {
      box.width = boxWidth;
      box.x = x + BAND.padding + (index % columns) * across;
      box.y = y + BAND.heading + BOX.above + Math.floor(index / columns) * down;
    }
    x += band.width + BAND.gap;
  }
  return { bands, height: y + shelfHeight };
}
