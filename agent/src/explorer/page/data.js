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
 * @typedef {{slot: string, kind: string, name: string, target: number, thread?: number,
 *   word: string | null, pointer?: Pointer}} Root
 * @typedef {{bytes: number, objects: number, children: number, dominator?: number,
 *   unheld?: boolean}} Retained
 *
 * @typedef {object} Via The last step of an object's path: from a root, or from another object.
 * @property {string} [root] The root's slot.
 * @property {number} [holder] The offset of the object before it.
 * @property {string} [name] The name of that object's reference.
 * @property {Slot} [slot] The reference itself, unless the VM only implies it.
 * @property {string} [strength] Absent for a strong one.
 * @property {[number, number]} [trunk] If the holder is left out, it lies so many references past
 *   the object at this offset, which is shown.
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
 * @property {Via} [via]
 * @property {boolean} [weak] No strong path leads to it.
 * @property {number} referrers How many roots and slots refer to it, up to `MOST_COUNTED`.
 * @property {Retained} [retained]
 *
 * @typedef {{start: number, size: number, used: number, kind: string, generation: Generation,
 *   age: number | null, seqnum: number, shift: number, allocating: boolean, selected: boolean,
 *   objects: number, live: number, marked: number | null,
 *   liveMap?: {columnBytes: number, columns: string}}} Page
 * @typedef {{generation: Generation, start: number, size: number, slots: number, count: number,
 *   unfinished: boolean, inPlace: boolean, entries: number[][]}} Table
 * @typedef {{generation: Generation, age: number | null, band: number, pages: number, size: number,
 *   used: number, live: number}} PageGroup
 * @typedef {{class: string, instances: number, bytes: number, retained?: number,
 *   sample?: number[]}} HistogramRow
 * @typedef {{bytes: number, holder: number | null, member: number, memberClass: string,
 *   classes: HistogramRow[]}} Pile
 *
 * @typedef {{state: string, object: number | null, class: string | null}} Lock
 * @typedef {{locks?: Lock[], roots: Root[], locals?: number[], hidden?: number}} Held
 * @typedef {Held & {text: string, kind: string, address: string}} Frame
 * @typedef {Held & {key: string, name: string, id: number | null, state: string, isVirtual: boolean,
 *   isDaemon: boolean, isRunning: boolean, isDeadlocked: boolean, object: number | null,
 *   carrier: number | null, chunks: number[], retained: number | null, alike: number,
 *   wait: Lock | null, owner: number | null, frameCount: number, frames: Frame[]}} Thread
 *
 * @typedef {{name: string, generation: string | null, sentence: string, version: string,
 *   layout: string, arch: string, heapBase: number, masks: {name: string, value: string}[],
 *   colourFields: BitField[], generations: {generation: Generation, phase: string, seqnum: number}[],
 *   totals: number[] | null, objectCount: number, byteCount: number, leftOut: string[],
 *   damage: string[], retained: Retained | null, classCount: number, aliases: [string, string][],
 *   barriers: {currentBitmap: number, bufferLength: number} & Record<'sets' | 'buffers' | 'stacks', number[]>,
 *   threadStates: {state: string, isVirtual: boolean, count: number}[]}} Outline
 * @typedef {Outline & Record<'pages' | 'pageGroups' | 'tables' | 'objects' | 'roots' | 'histogram' |
 *   'piles' | 'threads', number[]>} Packed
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
 *   pageGroups: PageGroup[], piles: Pile[], threads: Thread[], threadAt: Map<number | null, Thread>,
 *   bySlot: Map<string, Root>, references: Reference[], hasEveryClass: boolean,
 *   hasEveryPage: boolean}} Step
 */

/**
 * @type {{title: string, description: string, hasContents: boolean, shared: any[], steps: Packed[],
 *   command: {input: string, options: string[]} | null}}
 */
export const trace = JSON.parse(byId('data').textContent ?? '');

export const isTrace = trace.steps.length > 1;
export const GRANULE = 2 ** 21;
export const MOST_COUNTED = 2 ** 16 - 1;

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

/** @type {(index: number) => Root} */
const unpackRoot = (index) => ({ ...withPointer(index), name: shared(shared(index).name) });

/** @type {(index: number) => HeapObject} */
function unpackObject(index) {
  const { slots, via, ...rest } = shared(index);
  const slot = via?.slot === undefined ? undefined : withPointer(via.slot);
  return { ...rest, slots: slots.map(withPointer), via: via ? { ...via, slot } : undefined };
}

/** @type {(index: number, position: number) => Thread} */
function unpackThread(index, position) {
  const withRoots = (/** @type {any} */ held) => ({ ...held, roots: (held.roots ?? []).map(unpackRoot) });
  const thread = withRoots(shared(index));
  const frames = thread.frames.map(shared).map((/** @type {any} */ it) => ({ ...withRoots(it), text: shared(it.text) }));
  return { ...thread, frames, key: String(thread.id ?? `unnamed-${position}`) };
}

/**
 * A path may go through an element or field past those that its holder lists.
 * @param {Map<number, HeapObject>} byOffset
 */
function addSlotsOfPaths(byOffset) {
  for (const { via } of byOffset.values()) {
    const [holder, slot] = [byOffset.get(via?.holder ?? -1), via?.slot];
    if (!holder || !slot || holder.slots.some(({ offset }) => offset === slot.offset)) continue;
    holder.slots.splice(holder.slots.findLastIndex(({ offset }) => offset < slot.offset) + 1, 0, slot);
    holder.hidden = Math.max(0, holder.hidden - 1);
  }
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
  const objects = packed.objects.map(unpackObject).sort((a, b) => a.offset - b.offset);
  const byOffset = new Map(objects.map((object) => [object.offset, object]));
  addSlotsOfPaths(byOffset);
  const [roots, threads] = [packed.roots.map(unpackRoot), packed.threads.map(unpackThread)];
  const threadRoots = threads.flatMap((thread) => [thread, ...thread.frames]).flatMap((held) => held.roots);
  const bySlot = new Map([...roots, ...threadRoots].map((root) => [root.slot, root]));
  /** @type {PageGroup[]} */
  const pageGroups = packed.pageGroups.map(shared);
  return {
    ...packed,
    objects,
    roots,
    threads,
    pageGroups,
    pages: packed.pages.map(shared).sort((a, b) => a.start - b.start),
    tables: packed.tables.map(shared),
    histogram: packed.histogram.map(shared),
    piles: packed.piles.map(shared),
    byId: new Map(objects.map((object) => [object.id, object])),
    byOffset,
    bySlot,
    threadAt: new Map(threads.map((thread) => [thread.object, thread])),
    references: referencesAmong(objects, [...bySlot.values()]),
    hasEveryClass: packed.histogram.length === packed.classCount,
    hasEveryPage: packed.pages.length === pageGroups.reduce((sum, { pages }) => sum + pages, 0),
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

/**
 * The address or pointer in `text`, which may be a whole line that a command has printed.
 * @type {(text: string) => bigint | undefined}
 */
export function wordIn(text) {
  const prefixed = /(?<![\w/+])0x([\da-f_]+)\b/i.exec(text.split('->').at(-1) ?? '');
  const digits = (prefixed?.[1] ?? /^(?=.*\d)[\da-f_]{8,}$/i.exec(text.trim())?.[0])?.replaceAll('_', '');
  if (!digits) return undefined;
  const { heapBase } = trace.steps[0];
  const isDecimal = !prefixed && /^\d+$/.test(digits) && covers({ start: heapBase, size: heapBase }, Number(digits));
  const word = BigInt(isDecimal ? digits : `0x${digits}`);
  return word < 2n ** 64n ? word : undefined;
}

/**
 * The object at the address `word`, or that `word` was included as a pointer to.
 * @type {(step: Step, word: bigint) => HeapObject | undefined}
 */
export function objectNamed(step, word) {
  const alias = step.aliases.find(([pointer]) => BigInt(pointer) === word);
  return step.byOffset.get(Number(alias?.[1] ?? word) - step.heapBase);
}

/** @type {(step: Step, object: HeapObject) => Reference[]} */
export const referrersOf = (step, object) =>
  step.references.filter((reference) => reference.target === object.offset);

/** @type {<T>(items: T[], keyOf: (item: T) => string) => Map<string, T[]>} */
export function groupedBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) groups.set(keyOf(item), [...groups.get(keyOf(item)) ?? [], item]);
  return groups;
}
