// The list of threads, and the inspector's view of one: its frames, and the objects that they hold.

import { threadBarrierSections } from './barriers.js';
import { groupedBy } from './data.js';
import { aside, badge, code, facts, html, link, table } from './dom.js';
import { bytes, capitalised, counted, grouped, simpleName, spaced, threadName } from './format.js';
import { breakable, cardHeading, targetLink, threadLink, titled } from './overview.js';
import { choose, update } from './state.js';

/** @import { Frame, Held, Lock, Root, Step, Thread } from './data.js' */
/** @import { Child, Leaf } from './dom.js' */

const SUMMARY_THREADS = 5;
const JDK_FRAME = /^(java|javax|jdk|sun)\./;
/** Frames that say how a thread waits, and not what for. */
const WAITING_FRAME = /^(jdk\.internal\.misc\.Unsafe|java\.lang\.Object|java\.util\.concurrent\.locks)\.|[mM]anagedBlock\(/;

/** @param {string} name Such as `TIMED_WAITING`. */
const stateName = (name) => name.toLowerCase().replace('_', ' ');

/** @param {Thread} thread */
const stateBadge = ({ state, isDeadlocked }) => (isDeadlocked
  ? badge('stale', 'deadlocked')
  : badge({ RUNNABLE: 'good', BLOCKED: 'forward' }[state] ?? 'plain', stateName(state)));

/** @type {(step: Step, threads: Thread[]) => HTMLElement} */
function threadsTable(step, threads) {
  const rows = threads.map((thread) => {
    const frame = thread.frames.find(({ text }) => !JDK_FRAME.test(text)) ?? thread.frames.find(({ text }) => !WAITING_FRAME.test(text));
    const kind = thread.isVirtual && html('span', { class: 'quiet' }, ' virtual', thread.alike > 0 && `, and ${grouped(thread.alike)} more like it`);
    const place = frame && html('div', { class: 'quiet small clipped', title: frame.text }, frame.text.replace(/^([a-z_]\w*\.)+(?=[^.(]+\.[^.(]+\()/, ''));
    return [[threadLink(thread, 'thread'), kind, place], stateBadge(thread), ...(step.retained ? [bytes(thread.retained ?? 0)] : [])];
  });
  return table('threads', ['Thread', 'State', ...(step.retained ? ['#Retains'] : [])], rows);
}

/** @param {Step} step */
function census(step) {
  const kinds = groupedBy(step.threadStates, ({ isVirtual }) => (isVirtual ? 'virtual' : 'platform'));
  return [...kinds].map(([kind, rows]) => {
    const each = rows.toSorted((a, b) => b.count - a.count).map(({ state, count }) => `${grouped(count)} ${stateName(state)}`);
    return `${capitalised(kind)}: ${each.join(', ')}.`;
  }).join(' ');
}

/** @type {(step: Step, isBrief: boolean) => Child[]} */
export function threadsCard(step, isBrief) {
  const total = step.threadStates.reduce((sum, { count }) => sum + count, 0);
  const listed = isBrief ? step.threads.slice(0, SUMMARY_THREADS) : step.threads;
  const more = isBrief && total > listed.length && link('to-threads', () => update({ view: 'threads' }), `All ${grouped(total)}`);
  const missing = listed.reduce((left, { alike }) => left - 1 - alike, total);
  return [
    cardHeading('Threads', '', more),
    aside(total === 0 ? 'The core has no Java thread.' : census(step)),
    listed.length > 0 && threadsTable(step, listed),
    !isBrief && missing > 0 && aside(`${counted(missing, 'thread is', 'threads are')} left out. `, code('zgc-agent threads'), ' lists them all.'),
  ];
}

/** @type {(step: Step, lock: Lock, key: string) => Leaf[]} */
const lockWords = (step, { state, object, class: name }, key) => [
  `${state === 'parking' ? 'parked on' : spaced(state)} `,
  object === null ? simpleName(name ?? 'an unknown object') : targetLink(step, object, key),
  object !== null && name !== null && !step.byOffset.has(object) && ` ${simpleName(name)}`,
];

/** @type {(root: Root, frame?: string) => string} */
function slotName({ slot, kind, word }, frame) {
  if (kind !== 'frame') return kind === 'jni-local' ? 'JNI local' : 'handle';
  if (word === null) return 'register';
  const distance = frame === undefined ? -1n : BigInt(slot) - BigInt(frame);
  return distance < 0n ? slot : `sp+${distance}`;
}

/** @type {(step: Step, held: Held & {address?: string}, key: string) => HTMLElement | false} */
function heldList(step, { address, locks = [], roots, locals = [], hidden }, key) {
  const items = [
    ...locks.map((lock, index) => lockWords(step, lock, `${key}-lock-${index}`)),
    ...roots.map((root) => [
      link(`slot-${root.slot}`, () => choose({ root: root.slot }), code(slotName(root, address))),
      ' → ', targetLink(step, root.target, `held-${root.slot}`),
    ]),
    ...locals.map((local, index) => ['in the chunk → ', targetLink(step, local, `${key}-local-${index}`)]),
    ...(hidden ? [[`${grouped(hidden)} more, not listed`]] : []),
  ];
  return items.length > 0 && html('ul', { class: 'held' }, items.map((item) => html('li', {}, item)));
}

/** @type {(step: Step, frame: Frame, depth: number) => HTMLElement} */
const frameItem = (step, frame, depth) => html('li', { 'data-frame': frame.address },
  html('span', { class: JDK_FRAME.test(frame.text) ? 'method' : 'method own' }, breakable(frame.text)),
  frame.kind !== 'interpreted' && [' ', badge(frame.kind === 'unreadable' ? 'stale' : 'plain', frame.kind)],
  heldList(step, frame, `frame-${depth}`));

/** @type {(step: Step, key: string) => Leaf[]} */
export function threadView(step, key) {
  const thread = step.threads.find((it) => it.key === key);
  if (!thread) return [titled(html('h2', {}, 'Thread')), aside('This step lists no such thread.')];
  const other = (/** @type {number} */ offset, /** @type {string} */ name) => {
    const found = step.threadAt.get(offset);
    return found ? threadLink(found, name) : targetLink(step, offset, name);
  };
  const mounted = step.threads.find(({ carrier }) => carrier !== null && carrier === thread.object);
  const unframed = heldList(step, thread, 'own');
  return [
    titled(html('h2', {}, `Thread ${threadName(thread)}`), stateBadge(thread)),
    facts([
      ['Kind', thread.isVirtual ? 'Virtual' : 'Platform', thread.isDaemon && !thread.isVirtual && ', daemon', thread.id !== null && `, with id ${thread.id}`],
      thread.object !== null && ['Object', targetLink(step, thread.object, 'own')],
      thread.retained !== null && ['Retains', bytes(thread.retained)],
      thread.carrier !== null && ['Carried by', other(thread.carrier, 'carrier')],
      mounted !== undefined && ['Carries', threadLink(mounted, 'mounted')],
      thread.wait !== null && ['Is', lockWords(step, thread.wait, 'wait')],
      thread.owner !== null && ['Held up by', other(thread.owner, 'owner')],
      thread.chunks.length > 0 && ['Stack chunks', thread.chunks.flatMap((chunk, i) => [i > 0 && ', ', targetLink(step, chunk, `chunk-${i}`)])],
    ]),
    thread.alike > 0 && aside(`${counted(thread.alike, 'more virtual thread has', 'more virtual threads have')} this state and stack.`),
    thread.isRunning && aside('It was caught running, so its newest frame was scanned conservatively: any word there that leads to an object counts as a root.'),
    ...threadBarrierSections(step, thread),
    html('h3', {}, 'Frames, the newest first'),
    html('ol', { class: 'frames' }, thread.frames.map((frame, depth) => frameItem(step, frame, depth))),
    thread.frameCount === 0 && aside('It has no Java frame.'),
    thread.frames.length < thread.frameCount && aside(`${counted(thread.frameCount - thread.frames.length, 'older frame is', 'older frames are')} left out.`),
    unframed && html('h3', {}, 'Held outside those frames'),
    unframed,
  ];
}
