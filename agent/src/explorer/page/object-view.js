// The inspector's view of an object: its header, fields and referrers, and its story once pinned.

import { referrersOf, trace } from './data.js';
import { aside, badge, classes, code, facts, html, link, table } from './dom.js';
import { counted, fullWord, grouped, nameOf, sourceName, spaced } from './format.js';
import { addressOf, breakable, titled } from './overview.js';
import { markBadge } from './page-view.js';
import { targetLink, verdictBadge } from './pointer-view.js';
import { choose, chooseReference, state, togglePin } from './state.js';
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
    const name = holder ? `${nameOf(holder)} · ${slot?.name}` : `${spaced(root?.kind ?? '')} root`;
    return [link(`referrer-${key}`, () => chooseReference(reference), name), pointer && verdictBadge(pointer)];
  });
  const isPartial = rows.length < referrers.length || step.objects.length < step.objectCount;
  return [
    html('h3', {}, 'Referrers'),
    rows.length > 0 && table('referrers', ['From', 'Pointer'], rows),
    (isPartial || rows.length === 0) && aside('Referrers in objects and fields that this page leaves out are not listed.'),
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

/** @type {(step: Step, id: number) => Leaf[]} */
export function objectView(step, id) {
  const [object, isPinned] = [step.byId.get(id), state.pin === id];
  const pin = trace.steps.length > 1 && html('button', {
    type: 'button', class: 'end', 'data-key': 'pin', 'aria-pressed': String(isPinned), title: 'Follow it over the timeline (P)', click: togglePin,
  }, isPinned ? 'Pinned' : 'Pin');
  if (!object) {
    const absent = aside('It is not among the reachable objects that this step shows.');
    return [titled(html('h2', {}, `Object #${id}`), pin), absent, ...storySection(id)];
  }
  const rows = [...headerRows(object), ...object.slots.map((slot) => slotRow(step, object, slot))];
  return [
    titled(html('h2', {}, nameOf(object)), markBadge(object), object.waiting && badge('forward', 'to be moved'), pin),
    facts([
      ['Class', breakable(sourceName(object.class))],
      ['Address', addressOf(step, object.offset)],
      ['Size', counted(object.size, 'byte')],
      object.from !== undefined && ['Forwarded from', addressOf(step, object.from)],
      object.text !== undefined && [object.class === 'java.lang.Class' ? 'Mirror of' : 'Text', object.text],
    ]),
    ...(isPinned ? storySection(id) : []),
    html('h3', {}, 'Header and fields'),
    table('fields', ['#At', 'Name', 'Value'], rows),
    object.hidden > 0 && aside(`${counted(object.hidden, object.length === undefined ? 'field' : 'element')} left out.`),
    ...referrersSection(step, object),
  ];
}
