// The data that zgc-agent wrote into the page. Offsets are numbers; 64-bit words are hex strings.

import { byId } from './dom.js';

/**
 * @typedef {'single' | 'young' | 'old'} Generation
 * @typedef {{role: string, name: string, letter: string, low: number, width: number,
 *   meaning: string}} BitField
 * @typedef {{title: string, text: string, entry?: [string, BitField[]]}} BarrierStep
 *
 * @typedef {object} Pointer
 * @property {string} word
 * @property {'null' | 'good' | 'unmarked' | 'stale' | 'plain' | 'illegal'} verdict
 * @property {number | null} named The offset in its bits.
 * @property {number | null} target The offset to which the barrier takes it.
 * @property {BitField[]} fields
 * @property {BarrierStep[]} steps
 *
 * @typedef {{offset: number, name: string, value?: string, pointer?: Pointer}} Slot
 * @typedef {{slot: string, kind: string, target: number, pointer?: Pointer}} Root
 *
 * @typedef {object} HeapObject
 * @property {number} id The same in every step.
 * @property {number} offset
 * @property {string} class
 * @property {number} size
 * @property {number} [length]
 * @property {string} [text] The class that a mirror stands for, or the start of a string.
 * @property {'marked' | 'finalizable' | 'unmarked' | 'allocating'} mark
 * @property {boolean} waiting It is in the relocation set, and has not been copied.
 * @property {number} [from] The old offset in its forwarding entry.
 * @property {string | null} markWord
 * @property {string} klass
 * @property {number} headerSize
 * @property {Slot[]} slots
 * @property {number} hidden Fields or elements that are left out.
 *
 * @typedef {{start: number, size: number, used: number, kind: string, generation: Generation,
 *   age: number | null, seqnum: number, shift: number, allocating: boolean, selected: boolean,
 *   objects: number, live: number, marked: number | null,
 *   liveMap?: {columnBytes: number, columns: string}}} Page
 * @typedef {{generation: Generation, start: number, size: number, slots: number, count: number,
 *   unfinished: boolean, inPlace: boolean, entries: number[][]}} Table
 * @typedef {{class: string, instances: number, bytes: number}} HistogramRow
 *
 * @typedef {{name: string, generation: string | null, sentence: string, version: string,
 *   layout: string, arch: string, heapBase: number, masks: {name: string, value: string}[],
 *   colourFields: BitField[], generations: {generation: Generation, phase: string, seqnum: number}[],
 *   totals: number[] | null, objectCount: number, byteCount: number, leftOut: string[],
 *   damage: string[]}} Outline
 * @typedef {Outline & Record<'pages' | 'tables' | 'objects' | 'roots' | 'histogram', number[]>} Packed
 *
 * @typedef {object} Reference A slot or root that is not null.
 * @property {string} key Names it in every step.
 * @property {number} target
 * @property {Pointer} [pointer]
 * @property {HeapObject} [holder]
 * @property {Slot} [slot]
 * @property {Root} [root]
 *
 * @typedef {Outline & {pages: Page[], tables: Table[], objects: HeapObject[], roots: Root[],
 *   histogram: HistogramRow[], byId: Map<number, HeapObject>, byOffset: Map<number, HeapObject>,
 *   references: Reference[]}} Step
 */

/** @type {{title: string, description: string, hasContents: boolean, shared: any[], steps: Packed[]}} */
export const trace = JSON.parse(byId('data').textContent ?? '');

export const GRANULE = 2 ** 21;

/** @param {number} index */
const shared = (index) => trace.shared[index];

/**
 * Puts the shared pointer of a slot or root in place of its index.
 * @param {number} index
 */
function withPointer(index) {
  const holder = shared(index);
  const packed = shared(holder.pointer);
  const pointer =
    packed && { ...packed, fields: packed.fields.map(shared), steps: packed.steps.map(shared) };
  return { ...holder, pointer };
}

/** @type {(objects: HeapObject[], roots: Root[]) => Reference[]} */
function referencesAmong(objects, roots) {
  const fromRoots = roots.map((root) => ({ key: root.slot, target: root.target, pointer: root.pointer, root }));
  const fromSlots = objects.flatMap((holder) => holder.slots.flatMap((slot) => {
    const { pointer } = slot;
    if (!pointer || pointer.target === null) return [];
    return [{ key: `${holder.id}+${slot.offset}`, target: pointer.target, pointer, holder, slot }];
  }));
  return [...fromRoots, ...fromSlots];
}

/** @type {(packed: Packed) => Step} */
function unpack(packed) {
  /** @type {HeapObject[]} */
  const objects = packed.objects.map(shared).map((it) => ({ ...it, slots: it.slots.map(withPointer) }));
  objects.sort((a, b) => a.offset - b.offset);
  const roots = packed.roots.map(withPointer);
  return {
    ...packed,
    objects,
    roots,
    pages: packed.pages.map(shared),
    tables: packed.tables.map(shared),
    histogram: packed.histogram.map(shared),
    byId: new Map(objects.map((object) => [object.id, object])),
    byOffset: new Map(objects.map((object) => [object.offset, object])),
    references: referencesAmong(objects, roots),
  };
}

/** @type {Step[]} */
const unpacked = [];

/** @param {number} index */
export const stepAt = (index) => (unpacked[index] ??= unpack(trace.steps[index]));

/**
 * Every range that a page or table has in any step.
 * @returns {{start: number, size: number}[]}
 */
export const allRanges = () =>
  [...new Set(trace.steps.flatMap((step) => [...step.pages, ...step.tables]))].map(shared);

/** @type {(range: {start: number, size: number}, offset: number) => boolean} */
export const covers = (range, offset) => offset >= range.start && offset < range.start + range.size;

/** @type {(step: Step, offset: number) => Page | undefined} */
export const pageAt = (step, offset) => step.pages.find((page) => covers(page, offset));

/** @type {(step: Step, object: HeapObject) => Reference[]} */
export const referrersOf = (step, object) =>
  step.references.filter((reference) => reference.target === object.offset);
