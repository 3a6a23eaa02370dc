// What happens to one object over the timeline, found by comparing each step with the one before.

import { pageAt, referrersOf, stepAt, trace } from './data.js';
import { counted, hex } from './format.js';

/** @import { HeapObject, Step } from './data.js' */
/** @typedef {{step: number, kind: keyof typeof SIGNS, text: string}} Happening */
/** @typedef {{step: Step, object: HeapObject}} Sighting */

/** The sign and tone of each kind of happening. */
export const SIGNS = {
  appears: ['+', 'plain'],
  marked: ['✓', 'marked'],
  selected: ['◇', 'forward'],
  moved: ['◆', 'forward'],
  stayed: ['=', 'forward'],
  aged: ['↑', 'unmarked'],
  stale: ['!', 'stale'],
  healed: ['●', 'good'],
  forgotten: ['–', 'plain'],
  gone: ['×', 'plain'],
};

/** @type {(before: Sighting, now: Sighting) => [Happening['kind'], string | false][]} */
function changesTo({ object: was, step: earlier }, { object, step }) {
  const hasMoved = object.offset !== was.offset;
  const isNewlyMarked = object.mark !== was.mark && !hasMoved;
  const [from, to] = [was, object].map(({ offset }) => hex(step.heapBase + offset));
  const [oldPage, page] = [pageAt(earlier, was.offset), pageAt(step, object.offset)];
  const ageing = page?.generation === 'old' ? 'Promoted to the old generation.' : `Now of age ${page?.age}.`;
  const hasLostEntry = was.from !== undefined && object.from === undefined;
  return [
    ['marked', isNewlyMarked && object.mark === 'marked' && 'Marked in its page’s live map.'],
    ['marked', isNewlyMarked && object.mark === 'finalizable' && 'Marked, but only for a finalizer.'],
    ['forgotten', hasLostEntry && 'Its forwarding entry is dropped.'],
    ['selected', object.waiting && !was.waiting && 'Its page joins the relocation set.'],
    ['moved', hasMoved && `Copied from ${from} to ${to}, and forwarded.`],
    ['stayed', !hasMoved && was.waiting && object.from === object.offset && 'Forwarded to itself.'],
    ['aged', page?.age !== oldPage?.age && ageing],
  ];
}

/** @type {(before: Sighting, now: Sighting) => [Happening['kind'], string | false][]} */
function changesToReferrers(before, now) {
  const earlier = referrersOf(before.step, before.object);
  const verdicts = new Map(earlier.map(({ key, pointer }) => [key, pointer?.verdict]));
  const kept = referrersOf(now.step, now.object).filter(({ key }) => verdicts.get(key));
  const count = (/** @type {boolean} */ isStale) => kept.filter(({ key, pointer }) =>
    (pointer?.verdict === 'stale') === isStale && (verdicts.get(key) === 'stale') !== isStale).length;
  const [stale, healed] = [count(true), count(false)];
  return [
    ['stale', stale > 0 && `${counted(stale, 'pointer to it goes', 'pointers to it go')} stale.`],
    ['healed', healed > 0 && `${counted(healed, 'pointer to it is', 'pointers to it are')} healed.`],
  ];
}

/** @type {(before?: Sighting, now?: Sighting) => [Happening['kind'], string | false][]} */
function compare(before, now) {
  if (before && now) return [...changesTo(before, now), ...changesToReferrers(before, now)];
  if (now) return [['appears', `First seen at ${hex(now.step.heapBase + now.object.offset)}.`]];
  return before ? [['gone', 'No longer among the reachable objects shown.']] : [];
}

/** @type {Map<number, Happening[]>} */
const stories = new Map();

/** @param {number} id */
export function storyOf(id) {
  const sighting = (/** @type {number} */ index) => {
    const object = index < 0 ? undefined : stepAt(index).byId.get(id);
    return object && { step: stepAt(index), object };
  };
  const story = stories.get(id) ?? trace.steps.flatMap((_, step) =>
    compare(sighting(step - 1), sighting(step)).flatMap(([kind, text]) => (text ? [{ step, kind, text }] : [])));
  stories.set(id, story);
  return story;
}
