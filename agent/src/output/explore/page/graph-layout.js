// Decides which objects the graph draws, and where. Each page is a band, in address order.

import { covers, pageAt } from './data.js';
import { hex, hueOf, kindOf } from './format.js';
import { focusedObject, state } from './state.js';

/** @import { HeapObject, Root, Step } from './data.js' */
/** @typedef {{key: string, object?: HeapObject, root?: Root, isGhost?: boolean, x: number, y: number}} Box */
/** @typedef {{start: number, title: string, detail: string, hue: string, boxes: Box[], y: number, height: number}} Band */

export const BOX = { width: 104, height: 42, gap: 26, above: 20, below: 8 };
/** More boxes than this are no longer a picture. */
const MOST_OBJECTS = 48;
const MOST_NEIGHBOURS = 16;
const PROGRAM_ROOTS = ['jni-global', 'jni-local', 'frame', 'weak'];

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
  return [centre, ...others.slice(0, MOST_NEIGHBOURS)];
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

/**
 * An old copy is drawn while its page is being emptied, or while a drawn pointer still names it.
 * @type {(step: Step, objects: Set<HeapObject>) => HeapObject[]}
 */
function withOldCopies(step, objects) {
  const stale = step.references.filter(({ holder, pointer }) =>
    pointer?.verdict === 'stale' && (!holder || objects.has(holder)));
  const named = new Set(stale.map(({ pointer }) => `${pointer?.named}>${pointer?.target}`));
  return [...objects].filter(({ from, offset }) => from !== undefined && from !== offset &&
    (named.has(`${from}>${offset}`) || step.tables.some((table) => table.unfinished && covers(table, from))));
}

/** @type {(step: Step, objects: Set<HeapObject>) => Band[]} */
function bandsOf(step, objects) {
  /** @type {Map<string, Band>} */
  const bands = new Map();
  /** @type {(start: number, detail: string, hue: string, box: Omit<Box, 'x' | 'y'>) => void} */
  const add = (start, detail, hue, box) => {
    const title = start < 0 ? 'Roots' : hex(start);
    const band = bands.get(title + hue) ?? { start, title, detail, hue, boxes: [], y: 0, height: 0 };
    band.boxes.push({ ...box, x: 0, y: 0 });
    bands.set(title + hue, band);
  };
  const held = step.roots.filter(({ target }) => objects.has(/** @type {HeapObject} */ (step.byOffset.get(target))));
  for (const root of held.sort((a, b) => a.target - b.target)) add(-1, 'outside the heap', '', { key: root.slot, root });

  const copies = [
    ...[...objects].map((object) => ({ object, at: object.offset, isGhost: false })),
    ...withOldCopies(step, objects).map((object) => ({ object, at: object.from ?? 0, isGhost: true })),
  ];
  for (const { object, at, isGhost } of copies.sort((a, b) => a.at - b.at)) {
    const [page, table] = [pageAt(step, at), step.tables.find((it) => covers(it, at))];
    const box = { key: `${isGhost ? 'ghost' : 'object'}-${object.id}`, object, isGhost };
    if (page && (!isGhost || page.selected)) add(page.start, kindOf(page), hueOf(page), box);
    else add(table?.start ?? at, 'vacated', 'vacated', box);
  }
  return [...bands.values()].sort((a, b) => a.start - b.start || Number(b.hue === 'vacated') - Number(a.hue === 'vacated'));
}

/**
 * Places the boxes. A band's name stands at its left, or on top in a narrow window.
 * @type {(step: Step, objects: Set<HeapObject>, width: number) => {bands: Band[], height: number, isNarrow: boolean}}
 */
export function layOut(step, objects, width) {
  const isNarrow = width < 560;
  const [left, heading] = isNarrow ? [12, 16] : [122, 0];
  const columns = Math.max(1, Math.floor((width - left - 8 + BOX.gap) / (BOX.width + BOX.gap)));
  const pitch = BOX.above + BOX.height + BOX.below;
  const bands = bandsOf(step, objects);
  let height = 0;
  for (const band of bands) {
    band.y = height;
    band.boxes.forEach((box, index) => {
      box.x = left + (index % columns) * (BOX.width + BOX.gap);
      box.y = band.y + heading + Math.floor(index / columns) * pitch + BOX.above;
    });
    band.height = heading + Math.ceil(band.boxes.length / columns) * pitch;
    height += band.height + 4;
  }
  return { bands, height, isNarrow };
}
