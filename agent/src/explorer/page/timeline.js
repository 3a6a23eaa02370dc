// The steps, the current one's sentence, and where the collector stands.

import { maskDiagram } from './bits.js';
import { isTrace, trace } from './data.js';
import { badge, byId, classes, code, fill, html } from './dom.js';
import { bytes, capitalised, counted, spaced } from './format.js';
import { currentStep, state, update } from './state.js';
import { SIGNS, storyOf } from './story.js';

/** @import { Outline, Step } from './data.js' */

const STEP_MILLISECONDS = 2200;
/** Keeps room for all but the longest sentences, so that the views below hold still. */
const LONG_SENTENCE = trace.steps.map(({ sentence }) => sentence)
  .sort((a, b) => a.length - b.length)[Math.floor(trace.steps.length * 0.95)];
let player = 0;

const isLastStep = () => state.step === trace.steps.length - 1;

export function pause() {
  clearInterval(player);
  player = 0;
  byId('play').textContent = 'Play';
}

export function togglePlay() {
  if (player) return pause();
  byId('play').textContent = 'Pause';
  const advance = () => {
    update({ step: isLastStep() ? 0 : state.step + 1 }, 'step');
    if (isLastStep()) pause();
  };
  player = setInterval(advance, STEP_MILLISECONDS);
  advance();
}

/** @param {number} step */
export function goTo(step) {
  pause();
  update({ step });
}

/** @param {number} count */
export function stepBy(count) {
  pause();
  update({ step: state.step + count }, 'step');
}

/** @param {Outline} step */
function titleOf({ name, generation }) {
  const owner = generation && generation !== 'single' ? `${generation}: ` : '';
  return capitalised(owner + spaced(name));
}

/** @type {(step: Outline, index: number) => HTMLElement} */
function tick(step, index) {
  const hue = ['young', 'old', 'single'].find((name) => name === step.generation) ??
    (step.name === 'program' ? 'program' : 'single');
  const label = `Step ${index}. ${titleOf(step)}`;
  const button = html('button', {
    type: 'button',
    title: label,
    'aria-label': label,
    'aria-current': index === state.step && 'step',
    'data-key': `step-${index}`,
    tabindex: index === state.step ? 0 : -1,
    click: () => goTo(index),
  }, html('span', { class: 'name' }, spaced(step.name)), html('span', { class: 'number' }, index));
  const happenings = state.pin === undefined ? undefined : storyOf(state.pin);
  const signs = happenings?.filter((it) => it.step === index).map(({ kind, text }) =>
    html('span', { class: SIGNS[kind][1], title: text }, SIGNS[kind][0]));
  return html('div', { class: classes('tick', hue) }, button, signs && html('div', { class: 'sign' }, signs));
}

/**
 * ZGC has no idle phase: a generation stays in `relocate` until its next mark start. A core tells
 * the two apart only while some page is left to empty, so in a trace the captions decide.
 * @type {(step: Step, generation: string) => boolean}
 */
function isRelocating(step, generation) {
  const own = trace.steps.slice(0, state.step + 1).findLast((it) =>
    it.name !== '' && it.name !== 'program' && (it.generation ?? 'single') === generation);
  return own ? own.name !== 'idle' : step.tables.some((table) => table.generation === generation && table.unfinished);
}

/** @type {(step: Step, generation: Step['generations'][0]) => HTMLElement} */
function phaseOf(step, { generation, phase, seqnum }) {
  const doing = { mark: 'marking', 'mark-complete': 'marked' }[phase] ?? (isRelocating(step, generation) ? 'relocating' : 'idle');
  const title = doing === 'idle' && 'ZGC has no idle phase. A generation stays in its relocate phase until the next cycle.';
  return html(
    'div',
    { class: `phase ${generation}`, 'data-generation': generation, 'data-phase': phase, title },
    html('b', {}, `${generation === 'single' ? 'Collector' : capitalised(generation)}: ${doing}`),
    html('div', { class: 'quiet small' }, `phase ${phase}, seqnum ${seqnum}`),
  );
}

export function renderTimeline() {
  const step = currentStep();
  byId('controls').hidden = byId('ticks').hidden = !isTrace;
  byId('previous').toggleAttribute('disabled', state.step === 0);
  byId('next').toggleAttribute('disabled', isLastStep());
  fill(byId('ticks'), trace.steps.map(tick));
  const current = /** @type {HTMLElement} */ (byId('ticks').children[state.step]);
  byId('ticks').scrollLeft = current.offsetLeft - byId('ticks').offsetLeft - byId('ticks').clientWidth / 2;

  const position = html('span', { class: 'quiet small' }, `\u2003step ${state.step} of ${trace.steps.length - 1}`);
  fill(
    byId('caption'),
    html('h2', {}, titleOf(step) || `${bytes(step.byteCount)} reachable`, isTrace && position,
      step.damage.length > 0 && [' ', badge('stale', 'damaged core: may be partial')]),
    html('p', { id: 'sentence' }, step.sentence || `in ${counted(step.objectCount, 'object')}`),
    html('p', { class: 'strut', 'aria-hidden': 'true' }, LONG_SENTENCE),
  );

  const before = trace.steps[Math.max(0, state.step - 1)];
  const masks = step.masks.flatMap(({ name, value }) =>
    [html('dt', {}, name), html('dd', { 'data-mask': name }, code(value))]);
  fill(
    byId('collector'),
    html('div', { class: 'phases' }, step.generations.map((generation) => phaseOf(step, generation))),
    maskDiagram(step.masks[0].value, before.masks[0].value, step.colourFields),
    html('dl', { class: 'masks' }, masks),
  );
}
