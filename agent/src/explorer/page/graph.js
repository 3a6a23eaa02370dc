// Objects as boxes and references as arrows. A stale pointer is drawn to the address that it holds.

import { aside, classes, drawing, drawingWidth, fitted, html, legend, shape, svg } from './dom.js';
import { grouped, hex, nameOf, spaced } from './format.js';
import { BOX, boxTitle, layOut, objectsToDraw } from './graph-layout.js';
import { choose, chooseReference, focusedObject, state, update } from './state.js';

/** @import { HeapObject, Reference, Step } from './data.js' */
/** @import { Child } from './dom.js' */
/** @import { Band, Box } from './graph-layout.js' */

/** @type {(from: Box, to: Box, lean: number) => string} */
function curve(from, to, lean) {
  const [{ height, gap, above }, { width }, direction] = [BOX, from, Math.sign(to.x - from.x)];
  const [x1, x2] = [from.x + width / 2, to.x + width / 2];
  if (from.y !== to.y) {
    const [y1, y2] = from.y < to.y ? [from.y + height, to.y - 2] : [from.y, to.y + height + 2];
    const pull = Math.sign(y2 - y1) * Math.min(60, Math.max(22, Math.abs(y2 - y1) / 2));
    const [a, b] = [x1 + lean + direction * 12, x2 + lean - direction * 12];
    return `M${a} ${y1}C${a} ${y1 + pull} ${b} ${y2 - pull} ${b} ${y2}`;
  }
  if (direction !== 0 && Math.abs(x2 - x1) < width + 2 * gap) {
    const y = from.y + height / 2 - direction * 6 + lean / 4;
    return `M${x1 + (direction * width) / 2} ${y}H${x2 - direction * (width / 2 + 2)}`;
  }
  const [a, b] = direction === 0 ? [x1 + 16, x1 - 16] : [x1 + direction * 26, x2 - direction * 26];
  const top = from.y - above - Math.min(8, Math.abs(b - a) / 60);
  return `M${a} ${from.y}C${a + (b - a) / 12} ${top} ${b - (b - a) / 12} ${top} ${b} ${from.y - 2}`;
}

/**
 * Once something is chosen or pinned, arrows that do not touch it step back.
 * @type {(step: Step, ...ends: (HeapObject | undefined)[]) => boolean}
 */
function isFaint(step, ...ends) {
  const lit = [focusedObject(), step.byId.get(state.pin ?? 0)].filter(Boolean);
  return lit.length > 0 && !ends.some((end) => lit.includes(end));
}

/** @type {(step: Step, reference: Reference, boxes: Map<string, Box>) => SVGElement | undefined} */
function referenceArrow(step, reference, boxes) {
  const { key, holder, slot, root, pointer } = reference;
  const target = step.byOffset.get(reference.target);
  const isStale = pointer?.verdict === 'stale';
  const from = boxes.get(root ? root.slot : `object-${holder?.id}`);
  const ghost = isStale && pointer.named !== pointer.target ? boxes.get(`ghost-${target?.id}`) : undefined;
  const to = ghost ?? boxes.get(`object-${target?.id}`);
  if (!from || !to || !target) return undefined;

  const { object, field, root: chosenRoot } = state.choice;
  const d = curve(from, to, slot ? ((slot.offset / 8) % 3) * 8 - 8 : 0);
  const source = holder ? `${nameOf(holder)}.${slot?.name}` : `${spaced(root?.kind ?? '')} root`;
  const arrow = shape({
    key: `arrow-${key}`,
    label: `${source} → ${nameOf(target)}${isStale ? ', stale' : ''}`,
    class: classes('arrow', isStale && 'stale', (key === chosenRoot || key === `${object}+${field}`) && 'chosen',
      isFaint(step, holder, target) && 'faint'),
    click: () => chooseReference(reference),
  }, svg('path', { class: 'reach', d }), svg('path', { d }));
  // The inspector lists the same pointers, so the keyboard need not stop at each arrow.
  arrow.setAttribute('tabindex', '-1');
  return arrow;
}

/** @type {(step: Step, ghost: Box, boxes: Map<string, Box>) => SVGElement | undefined} */
function forwardingArrow(step, ghost, boxes) {
  const to = boxes.get(`object-${ghost.object?.id}`);
  const isOnTheWay = focusedObject()?.slots.some(({ pointer }) =>
    pointer?.verdict === 'stale' && pointer.target === ghost.object?.offset);
  const names = classes('arrow forward', !isOnTheWay && isFaint(step, ghost.object) && 'faint');
  return to && svg('g', { class: names }, svg('path', { d: curve(ghost, to, ghost.width / 2 - (to.x === ghost.x ? 9 : 24)) }));
}

/** @param {Box} box */
function boxShape({ key, object, root, isGhost, x, y, width }, hue = '') {
  const frame = svg('rect', { class: 'frame', x, y, width, height: BOX.height, rx: root ? BOX.height / 2 : 6 });
  if (!object) {
    const [kind, middle] = [spaced(root?.kind ?? ''), { x: x + width / 2, y: y + 24, 'text-anchor': 'middle' }];
    const names = classes('node root', state.choice.root === key && 'chosen');
    const button = { key: `root-${key}`, label: `${kind} root at ${key}`, class: names, click: () => choose({ root: key }) };
    return shape(button, frame, svg('text', { class: 'quiet', ...middle }, kind));
  }
  const [number, at] = [`#${object.id}`, hex(isGhost ? object.from ?? 0 : object.offset)];
  const numberWidth = number.length > 4 && width === BOX.narrow ? 0 : 7 * number.length;
  const isMarked = object.mark === 'marked' || object.mark === 'finalizable';
  const [sign, tone] = object.waiting ? ['◇', 'forward'] : [isMarked && '✓', object.mark];
  return shape({
    key,
    label: `${isGhost ? 'The old place of ' : ''}${nameOf(object)} at offset ${at}`,
    class: classes('node', hue, isGhost && 'ghost', !isGhost && object.id === state.pin && 'pinned',
      !isGhost && object.id === state.choice.object && 'chosen'),
    click: () => choose({ object: object.id }),
  },
  frame,
  fitted('strong', { x: x + 7, y: y + 17, width: width - 14 - numberWidth }, boxTitle(object)),
  numberWidth > 0 && svg('text', { class: 'tiny', x: x + width - 5, y: y + 17, 'text-anchor': 'end' }, number),
  svg('text', { class: 'address', x: x + 7, y: y + 33 }, at.length > 9 ? `…${at.slice(-7)}` : at),
  !isGhost && sign && svg('text', { class: `toned ${tone}`, x: x + width - 5, y: y + 33, 'text-anchor': 'end' }, sign),
  !isGhost && object.id === state.pin && svg('circle', { class: 'pin', cx: x + width - 1, cy: y, r: 6 }));
}

/** @param {Band} band */
const bandShape = ({ hue, x, y, width, height }) => svg('rect', { class: `band ${hue}`, x, y, width, height, rx: 6 });

/** @param {Band} band */
function bandLabel({ title, detail, hue, x, y, width }) {
  const label = fitted('quiet', { x: x + 8, y: y + 14, width: width - 12 }, `${title} · ${detail}`);
  return svg('g', { class: `band-label ${hue}` }, label);
}

function graphLegend() {
  const line = (/** @type {string} */ names) => [svg('g', { class: `arrow ${names}` }, svg('path', { d: 'M0 6H23' }))];
  const ghost = svg('g', { class: 'node ghost' }, svg('rect', { class: 'frame', width: 24, height: 12, rx: 3 }));
  return legend([
    [line(''), 'current pointer'],
    [line('stale'), 'stale pointer'],
    [line('forward'), 'forwarding entry'],
    [[ghost], 'old place'],
    [html('b', { class: 'marked' }, '✓'), 'marked'],
    [html('b', { class: 'forward' }, '◇'), 'to be moved'],
    [[svg('circle', { class: 'pin', cx: 16, cy: 6, r: 6 })], 'pinned'],
  ]);
}

/** @type {(step: Step, objects: Set<HeapObject>, width: number) => SVGElement} */
function graphDrawing(step, objects, width) {
  const { bands, height } = layOut(step, objects, width);
  const boxes = new Map(bands.flatMap((band) => band.boxes).map((box) => [box.key, box]));
  return drawing(width, height,
    bands.map(bandShape),
    [...boxes.values()].filter((box) => box.isGhost).map((ghost) => forwardingArrow(step, ghost, boxes)),
    step.references.map((reference) => referenceArrow(step, reference, boxes)),
    bands.map(bandLabel),
    bands.flatMap((band) => band.boxes.map((box) => boxShape(box, band.hue))));
}

/** A large heap has nothing to draw until an object is chosen. */
export function hasGraph(/** @type {Step} */ step) {
  const { objects, scope, canShowAll } = objectsToDraw(step);
  return objects.size > 0 || scope !== 'neighbours' || canShowAll;
}

/** @type {(step: Step, card: HTMLElement) => Child[]} */
export function graphCard(step, card) {
  const { scope, objects, canShowAll } = objectsToDraw(step);
  const [centre] = objects;
  const about = {
    all: `All ${step.objectCount} reachable objects, by page.`,
    program: `The program’s ${objects.size} of ${grouped(step.objectCount)} reachable objects, by page.`,
    neighbours: centre && `${nameOf(centre)} and its neighbours, by page.`,
  }[scope];
  const toggle = canShowAll && html('label', { class: 'quiet small end' }, html('input', {
    type: 'checkbox', checked: state.showsAll, 'data-key': 'all', change: () => update({ showsAll: !state.showsAll }),
  }), ' draw all objects');
  const nothing = scope === 'neighbours'
    ? 'There are too many objects to draw at once. Choose one, from a page or the histogram, to see its neighbours.'
    : 'The program holds no object.';
  return [
    html('div', { class: 'heading' }, html('h2', {}, 'References'), html('span', { class: 'quiet small' }, about), toggle),
    objects.size > 0 ? [graphDrawing(step, objects, drawingWidth(card)), graphLegend()] : aside(nothing),
  ];
}
