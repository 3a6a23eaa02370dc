// The inspector's view of an object: its header, fields and referrers, and its story once pinned.

import { chunkSection } from './barriers.js';
import { queryCommand } from './command.js';
import { MOST_COUNTED, isTrace, referrersOf } from './data.js';
import { aside, badge, byId, classes, code, facts, html, link, table } from './dom.js';
import { bytes, counted, fullWord, grouped, hex, nameOf, percent, spaced } from './format.js';
import { addressOf, classLink, targetLink, threadLink, titled } from './overview.js';
import { markBadge } from './page-view.js';
import { verdictBadge } from './pointer-view.js';
import { retainsSection } from './retention.js';
import { pathSection } from './root-path.js';
import { choose, chooseReference, state, togglePin, update } from './state.js';
import { SIGNS, storyOf } from './story.js';
import { goTo } from './timeline.js';

/** @import { HeapObject, Slot, Step } from './data.js' */
/** @import { Child, Leaf } from './dom.js' */

const MOST_REFERRERS = 50;
const MARK_WORD_BYTES = 8;

/** @type {(object: HeapObject) => Child[][]} */
function headerRows({ markWord, klass, headerSize, length }) {
  const name = (/** @type {string} */ text) => html('span', { class: 'quiet' }, text);
  const isCompact = headerSize === MARK_WORD_BYTES;
  const form = isCompact ? ' in the mark word' : headerSize < 2 * MARK_WORD_BYTES && ' (stored compressed)';
  return [
    [0, name('mark word'), markWord ? code(fullWord(markWord)) : 'unreadable'],
    [isCompact ? '' : MARK_WORD_BYTES, name('class'), [code(klass), form && name(form)]],
    ...(length === undefined ? [] : [[headerSize, name('length'), grouped(length)]]),
  ];
}

/** @type {(step: Step, object: HeapObject, slot: Slot) => Child[]} */
function slotRow(step, object, { offset, name, value, pointer }) {
  const show = () => choose({ object: object.id, field: offset });
  const said = pointer ? [
    link(`field-${offset}`, show, code(fullWord(pointer.word))),
    ' ',
    verdictBadge(pointer),
    pointer.target !== null && html('span', { class: 'target' }, '→ ', targetLink(step, pointer.target, `via-${offset}`)),
  ] : value;
  return [offset, html('span', { class: 'wraps' }, name), said];
}

/** @type {(step: Step, object: HeapObject) => Leaf[]} */
function referrersSection(step, object) {
  const referrers = referrersOf(step, object);
  const rows = referrers.slice(0, MOST_REFERRERS).map((reference) => {
    const { key, holder, slot, root, pointer } = reference;
    const show = () => chooseReference(reference);
    const name = holder
      ? [link(`holder-${key}`, () => choose({ object: holder.id }), nameOf(holder)), ' · ', link(`referrer-${key}`, show, slot?.name)]
      : link(`referrer-${key}`, show, `${spaced(root?.kind ?? '')} root`);
    return [name, pointer && verdictBadge(pointer)];
  });
  const missing = object.referrers - rows.length;
  const lack = `${object.referrers === MOST_COUNTED ? 'At least ' : ''}${counted(missing, 'referrer is', 'referrers are')} not listed.`;
  return [
    html('h3', {}, 'Referrers'),
    rows.length > 0 && table('referrers', ['From', 'Pointer'], rows),
    ...(missing > 0 ? [aside(lack), ...queryCommand('referrers', hex(step.heapBase + object.offset), 'It lists them from the core.')] : []),
  ];
}

/** @type {(id: number) => Leaf[]} */
function storySection(id) {
  const items = storyOf(id).map(({ step, kind, text }, index) => html(
    'li',
    { class: classes(step === state.step && 'now', step > state.step && 'later'), 'data-kind': kind, 'data-at': step },
    link(`story-${index}`, () => goTo(step), `step ${step}`),
    html('b', { class: SIGNS[kind][1] }, SIGNS[kind][0]),
    html('span', {}, text),
  ));
  return [html('h3', {}, 'Over the timeline'), html('ol', { class: 'story' }, items)];
}

function drawReferences() {
  update({ view: 'map' });
  byId('graph-card').scrollIntoView({ block: 'nearest' });
}

/** @type {(step: Step, id: number) => Leaf[]} */
export function objectView(step, id) {
  const [object, isPinned] = [step.byId.get(id), state.pin === id];
  const pin = isTrace && html('button', {
    type: 'button', class: 'end', 'data-key': 'pin', 'aria-pressed': String(isPinned), title: 'Follow it over the timeline (P)', click: togglePin,
  }, isPinned ? 'Pinned' : 'Pin');
  if (!object) {
    const absent = aside('It is not among the reachable objects that this step shows.');
    return [titled(html('h2', {}, `Object #${id}`), pin), absent, ...storySection(id)];
  }
  const rows = [...headerRows(object), ...object.slots.map((slot) => slotRow(step, object, slot))];
  const [{ retained }, thread] = [object, step.threadAt.get(object.offset)];
  const draw = state.view !== 'map' && link('draw', drawReferences, 'Draw its references');
  return [
    titled(html('h2', {}, nameOf(object)), markBadge(object), object.waiting && badge('forward', 'to be moved'), pin),
    facts([
      ['Class', classLink(object.class, 'class')],
      thread !== undefined && ['Thread', threadLink(thread, 'thread')],
      ['Address', addressOf(step, object.offset)],
      ['Size', counted(object.size, 'byte')],
      retained !== undefined && retained.objects > 1 &&
        ['Retains', `${bytes(retained.bytes)} in ${counted(retained.objects, 'object')}, ${percent(retained.bytes, step.byteCount)} of the heap`],
      retained?.dominator !== undefined && ['Retained by', targetLink(step, retained.dominator, 'dominator')],
      object.from !== undefined && ['Forwarded from', addressOf(step, object.from)],
      object.text !== undefined && [object.class === 'java.lang.Class' ? 'Mirror of' : 'Text', object.text],
    ]),
    ...(isPinned ? storySection(id) : []),
    ...chunkSection(step, object),
    ...pathSection(step, object),
    html('h3', {}, 'Header and fields'),
    table('fields', ['#At', 'Name', 'Value'], rows),
    object.hidden > 0 && aside(`${counted(object.hidden, object.length === undefined ? 'field' : 'element')} left out.`),
    ...retainsSection(step, object),
    ...referrersSection(step, object),
    draw && html('p', { class: 'lead-in small' }, draw),
  ];
}
