// What the barriers keep outside the objects: a page's remembered set, a thread's store barrier
// buffer, and the colours of the frames on a stack or in a stack chunk.

import { covers, isTrace, trace } from './data.js';
import { aside, badge, classes, code, html, table } from './dom.js';
import { bytes, counted, grouped, hex } from './format.js';
import { breakable, targetLink, threadLink } from './overview.js';

/** @import { HeapObject, Page, Step, Thread } from './data.js' */
/** @import { Leaf } from './dom.js' */

/**
 * @typedef {{holder: number, name: string}} FieldPlace
 * @typedef {{offset: number, place: FieldPlace, target: number | null, isToYoung: boolean,
 *   records: boolean[]}} RememberedField
 * @typedef {{start: number, bitmaps: {bits: number, columns: number[]}[] | null, columnBytes: number,
 *   oldToYoung: number, fieldCount: number, fields: RememberedField[]}} RememberedSet
 * @typedef {{offset: number, place: FieldPlace | null, isOld: boolean, previous: string,
 *   previousTarget: number | null, wasNull: boolean}} BufferedStore
 * @typedef {{thread: number | null, colour: string, entries: BufferedStore[]}} StoreBuffer
 * @typedef {{method: string, kind: string, inlined: number, slotCount: number,
 *   slots: [string, string, number, boolean][]}} BandFrame
 * @typedef {{chunk: number | null, colour: string | null, frames: BandFrame[], frameCount: number,
 *   standing: 'good' | 'unmarked' | 'stale' | null}} Band
 * @typedef {{thread: number | null, bands: Band[], bandCount: number,
 *   watermark: {colour: string, has_begun: boolean, is_done: boolean} | null}} ColouredStack
 */

const BITMAP_COLUMNS = 64;
const RECORD_NAMES = ['current', 'previous', 'buffer'];
const STANDING_NAMES = { good: 'good', unmarked: 'not yet marked', stale: 'stale' };

/** @type {(step: Step) => RememberedSet[]} */
const setsOf = (step) => step.barriers.sets.map((index) => trace.shared[index]);
/** @type {(step: Step) => StoreBuffer[]} */
const buffersOf = (step) => step.barriers.buffers.map((index) => trace.shared[index]);
/** @type {(step: Step) => ColouredStack[]} */
const stacksOf = (step) => step.barriers.stacks.map((index) => trace.shared[index]);

/** @type {(step: Step, place: FieldPlace, key: string) => Leaf[]} */
const fieldWords = (step, { holder, name }, key) => [targetLink(step, holder, key), ' ', code(name)];

/**
 * Whoever opens one core is after its objects and stack traces, so there the detail starts folded.
 * @type {(summary: string, parts: Leaf[]) => Leaf[]}
 */
const folded = (summary, parts) => (isTrace || !parts.some(Boolean)
  ? parts
  : [html('details', { class: 'barriers' }, html('summary', {}, summary), parts)]);

/** @type {(record: string, label: string, columns: number[]) => HTMLElement} */
function bitmapStrip(record, label, columns) {
  const cells = Array.from({ length: BITMAP_COLUMNS }, (_, column) => html('span', { class: columns.includes(column) && 'set' }));
  return html('div', { class: `strip record-${record}` },
    html('div', { class: 'small' }, label), html('div', { class: 'cells', 'aria-hidden': 'true' }, cells));
}

/** @type {(step: Step, field: RememberedField) => Leaf[][]} */
function rememberedRow(step, { offset, place, target, isToYoung, records }) {
  const names = RECORD_NAMES.filter((_, index) => records[index]);
  return [
    fieldWords(step, place, `remembered-${offset}`),
    target === null ? ['null'] : [isToYoung ? 'young ' : 'old ', targetLink(step, target, `young-${offset}`)],
    names.length === 0 ? [badge('stale', 'none yet')] : names.flatMap((name) => [badge(`record-${name}`, name), ' ']),
  ];
}

/** @type {(step: Step, page: Page) => Leaf[]} */
export function rememberedSection(step, page) {
  if (page.generation !== 'old') return [];
  const [heading, set] = [html('h3', {}, 'Remembered set'), setsOf(step).find(({ start }) => start === page.start)];
  if (!set) return [heading, aside('It is left out. ', code('zgc-agent remembered'), ' lists it.')];
  if (!set.bitmaps) return [heading, aside('The core lacks the bitmaps of this page.')];
  const buffered = buffersOf(step).flatMap(({ entries }) => entries).filter(({ offset }) => covers(page, offset));
  const [[current, previous], index] = [set.bitmaps, step.barriers.currentBitmap];
  return [
    heading,
    bitmapStrip('current', `Current, bitmap ${index}: ${counted(current.bits, 'bit')}`, current.columns),
    bitmapStrip('previous', `Previous, bitmap ${1 - index}: ${counted(previous.bits, 'bit')}`, previous.columns),
    bitmapStrip('buffer', `In store barrier buffers: ${counted(buffered.length, 'entry', 'entries')}`,
      buffered.map(({ offset }) => Math.floor((offset - page.start) / set.columnBytes))),
    aside(`From the page's start to its top; a column covers ${bytes(set.columnBytes)}. `,
      `${counted(set.oldToYoung, 'field points', 'fields point')} to young objects.`),
    ...folded('The fields', [
      set.fields.length > 0 && table('remembered', ['Field', 'Points to', 'Recorded in'], set.fields.map((field) => rememberedRow(step, field))),
      set.fields.length < set.fieldCount && aside(`${counted(set.fieldCount - set.fields.length, 'more field is', 'more fields are')} left out.`),
    ]),
  ];
}

/** @type {(step: Step, thread: Thread) => Leaf[]} */
function storeBufferSection(step, thread) {
  const buffer = buffersOf(step).find((it) => it.thread !== null && it.thread === thread.id);
  if (!buffer) return [];
  const { bufferLength } = step.barriers;
  const cells = Array.from({ length: bufferLength }, (_, at) => html('span', { class: at >= bufferLength - buffer.entries.length && 'set' }));
  const rows = buffer.entries.map(({ offset, place, isOld, previous, previousTarget, wasNull }, index) => [
    place ? fieldWords(step, place, `store-${index}`) : code(hex(step.heapBase + offset)),
    isOld ? 'old' : 'young',
    previousTarget === null
      ? [code(previous), html('span', { class: 'quiet' }, wasNull ? ' null' : ' now unreachable')]
      : targetLink(step, previousTarget, `overwritten-${index}`),
  ]);
  return [
    html('h3', {}, 'Store barrier buffer'),
    html('div', { class: 'strip record-buffer' },
      html('div', { class: 'small' }, `${buffer.entries.length} of ${bufferLength} entries, of colour `, code(buffer.colour), '. It fills from the end.'),
      html('div', { class: 'cells', 'aria-hidden': 'true' }, cells)),
    table('stores', ['Field', 'Page', 'Overwritten'], rows),
  ];
}

/** @type {(step: Step, frame: BandFrame, key: string) => HTMLElement} */
function bandFrame(step, { method, kind, inlined, slots, slotCount }, key) {
  const rows = slots.map(([role, word, target, hasMoved], index) => html('div', { class: classes('slot', hasMoved && 'moved') },
    html('span', { class: 'quiet' }, role), code(word),
    html('span', {}, '→ ', targetLink(step, target, `${key}-${index}`), hasMoved && [' ', badge('forward', 'moved')])));
  return html('li', {},
    html('div', {}, breakable(method.replace(/\(.*/, '').replace(/^([a-z_]\w*\.)+(?=.*\.)/, '')),
      html('span', { class: 'quiet' }, ` ${kind}`, inlined > 0 && `, with ${inlined} inlined`)),
    rows,
    slots.length < slotCount && aside(`and ${counted(slotCount - slots.length, 'more slot')}`));
}

/** @type {(step: Step, band: Band, key: string) => HTMLElement} */
function bandBox(step, { chunk, colour, standing, frames, frameCount }, key) {
  const place = chunk === null ? ['On the stack'] : ['In ', targetLink(step, chunk, `${key}-chunk`)];
  const colouring = colour && standing
    ? [', colour ', code(colour), ' ', badge(standing, STANDING_NAMES[standing])]
    : [chunk !== null && ', where each slot has its own colour'];
  return html('div', { class: classes('stack-band', standing ?? 'plain', chunk !== null && 'frozen'), 'data-standing': standing ?? 'none' },
    html('div', { class: 'place' }, place, colouring),
    html('ol', {}, frames.map((frame, index) => bandFrame(step, frame, `${key}-${index}`))),
    frames.length < frameCount && aside(`and ${counted(frameCount - frames.length, 'older frame')} like these`));
}

/** @type {(step: Step, stack: ColouredStack) => Leaf[]} */
function stackDrawing(step, { watermark, bands, bandCount }) {
  const waiting = watermark ? bands.findIndex(({ chunk, standing }) => chunk === null && standing !== null && standing !== 'good') : -1;
  const progress = watermark?.has_begun ? 'Watermark: the frames below are not yet processed' : 'Watermark: no frame is processed since the last flip';
  return [
    ...bands.flatMap((band, index) => [
      index === waiting && html('div', { class: 'watermark' }, progress),
      bandBox(step, band, `band-${index}`),
    ]),
    watermark?.has_begun && watermark.is_done && aside('Every frame on the stack is processed.'),
    bands.length < bandCount && aside(`${grouped(bandCount - bands.length)} more stack chunks are left out.`),
  ];
}

/** @type {(step: Step, thread: Thread) => Leaf[]} */
export function threadBarrierSections(step, thread) {
  const stack = stacksOf(step).find((it) => it.thread === thread.object);
  return folded('What the collector keeps for this thread', [
    ...storeBufferSection(step, thread),
    ...(stack ? [html('h3', {}, 'Frames by colour'), ...stackDrawing(step, stack)] : []),
  ]);
}

/** @type {(step: Step, object: HeapObject) => Leaf[]} */
export function chunkSection(step, object) {
  const isHere = (/** @type {Band} */ band) => band.chunk === object.offset;
  const stack = stacksOf(step).find(({ bands }) => bands.some(isHere));
  const owner = step.threadAt.get(stack?.thread ?? -1);
  if (!stack || !owner) return [];
  return [
    html('h3', {}, 'Frozen frames'),
    aside('They are those of the virtual thread ', threadLink(owner, 'frozen'), '.'),
    ...stack.bands.filter(isHere).map((band, index) => bandBox(step, band, `band-${index}`)),
  ];
}
