// The search box, and what the inspector says of an address or a name.

import { includeCommand } from './command.js';
import { covers, isTrace, objectNamed, pageAt, stepAt, trace, wordIn } from './data.js';
import { aside, byId, code, html, link, table } from './dom.js';
import { bytes, counted, grouped, hex, kindOf, sourceName } from './format.js';
import { classLink, objectLink, targetLink, threadLink, titled } from './overview.js';
import { choose, chooseReference, currentStep, state, update } from './state.js';

/** @import { Step } from './data.js' */
/** @import { Child, Leaf } from './dom.js' */

const MOST_MATCHES = 50;
const TYPING_MILLISECONDS = 120;

export const searchBox = /** @type {HTMLInputElement} */ (byId('search'));

/**
 * What else on the page `word` may stand for, if it is not the address of an object there.
 * @type {(step: Step, word: bigint) => Child[][]}
 */
function meaningsOf(step, word) {
  const [text, offset] = [hex(word), Number(word) - step.heapBase];
  const outer = step.objects.find((it) => offset > it.offset && offset < it.offset + it.size);
  const moved = step.objects.find((it) => it.from === offset);
  const reference = step.references.find(({ pointer }) => pointer?.word === text && pointer.target !== offset);
  const [byOffset, root] = [step.byOffset.get(Number(word)), step.bySlot.get(text)];
  const instance = step.objects.find(({ klass }) => klass === text);
  const page = step.pages.find(({ start }) => start === Number(word));
  return [
    outer && [`It is ${counted(offset - outer.offset, 'byte')} inside `, objectLink(outer, 'outer'), '.'],
    moved && [objectLink(moved, 'moved'), ' was here until ZGC moved it.'],
    reference && ['It is ', link('bits', () => chooseReference(reference), 'a coloured pointer'), ' to ', targetLink(step, reference.target), '.'],
    byOffset && ['It is the heap offset of ', objectLink(byOffset, 'offset'), '.'],
    page && ['It is the heap offset of ', link('start', () => choose({ page: page.start }), 'a page'), '.'],
    root && ['It is the slot of a root: ', link('root', () => choose({ root: text }), root.name), '.'],
    instance && ['It is the Klass of ', classLink(instance.class, 'klass'), '.'],
  ].flatMap((meaning) => (meaning ? [meaning] : []));
}

/** @type {(step: Step, word: bigint, isExplained: boolean) => Leaf[]} */
function leftOutSection(step, word, isExplained) {
  const offset = Number(word) - step.heapBase;
  const say = (/** @type {Child[]} */ ...words) => html('p', { class: 'lead-in' }, ...words);
  const command = includeCommand('--include', hex(word));
  if (offset < 0 || offset >= step.heapBase) {
    return isExplained ? [] : [say('It is not an address in the heap. If it is a coloured pointer, this command brings in its object:'), ...command];
  }
  const page = pageAt(step, offset);
  const place = page && ['It lies in the page ', link('page', () => choose({ page: page.start }), hex(page.start)), ` (${kindOf(page)}). `];
  if (step.references.some(({ target }) => target === offset) || step.objects.some(({ via }) => via?.holder === offset)) {
    return [say(place, 'A reachable object starts here, and was left out for lack of room. This command brings it in, with its path from a root:'), ...command];
  }
  if (isExplained) return [];
  if (!page && step.hasEveryPage) return [say('No page of the heap is at this address, so no object is.')];
  const shown = page ? step.objects.filter((object) => covers(page, object.offset)).length : 0;
  if (page && (shown === page.objects || (offset - page.start) % 2 ** page.shift !== 0)) {
    return [say(place, 'No reachable object starts here.')];
  }
  const lack = page ? `Of its ${counted(page.objects, 'reachable object')}, ${grouped(page.objects - shown)} were left out.` : 'Its page was left out.';
  return [say(place, lack, ' If one starts here, this command brings it in, with its path from a root:'), ...command];
}

/** @type {(step: Step, word: bigint) => Leaf[]} */
export function addressView(step, word) {
  const [title, object] = [titled(html('h2', {}, code(hex(word)))), objectNamed(step, word)];
  if (object) return [title, html('p', {}, 'It is ', objectLink(object, 'found'), '.')];
  const meanings = meaningsOf(step, word);
  const other = isTrace ? trace.steps.findIndex((_, index) => objectNamed(stepAt(index), word)) : -1;
  const goThere = () => update({ step: other, choice: { object: objectNamed(stepAt(other), word)?.id } });
  return [
    title,
    ...meanings.map((meaning) => html('p', {}, ...meaning)),
    other >= 0 && html('p', {}, 'An object is at this address in ', link('other-step', goThere, `step ${other}`), '.'),
    ...leftOutSection(step, word, meanings.length > 0),
  ];
}

/** @param {string} name */
const loosely = (name) => name.toLowerCase().replace(/[/$]/g, '.');

/** @type {(step: Step, text: string) => Leaf[]} */
export function findView(step, text) {
  const word = wordIn(text);
  if (word !== undefined) return addressView(step, word);
  const wanted = loosely(text.replace(/ \(.*\)$/, ''));
  const matches = (/** @type {string} */ name) => loosely(name).includes(wanted) || loosely(sourceName(name)).includes(wanted);
  const isExact = (/** @type {string} */ name) => Number(`.${loosely(sourceName(name))}`.endsWith(`.${wanted}`));
  const classes = step.histogram.filter((row) => matches(row.class)).sort((a, b) => isExact(b.class) - isExact(a.class));
  const mirrors = step.objects.filter((it) => it.class === 'java.lang.Class' && it.text && matches(it.text));
  const threads = step.threads.filter(({ name }) => loosely(name).includes(wanted));
  const numbered = /^#?\d+$/.test(text) ? step.byId.get(Number(text.replace('#', ''))) : undefined;
  const list = (/** @type {string} */ title, /** @type {HTMLElement[]} */ links) => (links.length === 0 ? [] : [
    html('h3', {}, title),
    html('ul', { class: 'matches' }, links.slice(0, MOST_MATCHES).map((it) => html('li', {}, it))),
    links.length > MOST_MATCHES && aside(`${grouped(links.length - MOST_MATCHES)} more match.`),
  ]);
  const rows = classes.slice(0, MOST_MATCHES).map((row, index) => [classLink(row.class, `match-${index}`), grouped(row.instances), bytes(row.bytes)]);
  const isEmpty = classes.length + mirrors.length + threads.length === 0 && !numbered;
  return [
    titled(html('h2', {}, `Search for “${text}”`)),
    ...list('Object', numbered ? [objectLink(numbered, 'match')] : []),
    rows.length > 0 && html('h3', {}, 'Classes'),
    rows.length > 0 && table('matches', ['Class', '#Instances', '#Size'], rows),
    rows.length < classes.length && aside(`${grouped(classes.length - rows.length)} more match.`),
    ...list('Threads', threads.map((thread) => threadLink(thread, 'match'))),
    ...list('Static fields', mirrors.map((mirror) => objectLink(mirror, 'statics'))),
    isEmpty && aside(`No listed thread has such a name, nor any ${step.hasEveryClass ? 'class with a reachable instance' : 'class in the histogram'}.`),
    ...(classes.length === 0 && !step.hasEveryClass
      ? [html('p', { class: 'lead-in' }, 'The smallest classes were left out. Given its full name, this command brings one in:'), ...includeCommand('--include-class', text)]
      : []),
  ];
}

/** Results follow the typing. Enter goes to an address, or else moves the keyboard to the results. */
export function listenToSearchBox() {
  let typing = 0;
  searchBox.addEventListener('input', () => {
    clearTimeout(typing);
    typing = setTimeout(() => update({ choice: { find: searchBox.value.trim() || undefined } }, 'find'), TYPING_MILLISECONDS);
  });
  byId('search-form').addEventListener('submit', (event) => {
    event.preventDefault();
    clearTimeout(typing);
    const [text, word] = [searchBox.value.trim(), wordIn(searchBox.value)];
    if (!text) return;
    const object = word === undefined ? undefined : objectNamed(currentStep(), word);
    choose(word === undefined ? { find: text } : object ? { object: object.id } : { address: hex(word) }, 'find');
    const first = state.choice.find && byId('inspector').querySelector('td button, li button');
    /** @type {HTMLElement} */ (first || byId('inspector')).focus({ preventScroll: true });
  });
}
