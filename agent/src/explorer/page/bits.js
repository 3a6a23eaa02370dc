// Draws words bit by bit.

import { classes, html, table } from './dom.js';

/** @import { BitField } from './data.js' */

/** @type {(word: string, bit: number) => number} */
const bitOf = (word, bit) => Number((BigInt(word) >> BigInt(bit)) & 1n);

/** @param {BitField} field */
const bitsIn = ({ low, width }) => Array.from({ length: width }, (_, i) => low + width - 1 - i);

/** @type {(word: string, bit: number, isFlipped?: boolean) => HTMLElement} */
function bitCell(word, bit, isFlipped) {
  const value = bitOf(word, bit);
  const names = classes('bit', value === 1 && 'set', isFlipped && 'flipped');
  return html('span', { class: names, 'data-bit': bit, title: `bit ${bit}` }, value);
}

/**
 * All 64 bits in two rows, with a key to the letters under them.
 * @param {string} word
 * @param {BitField[]} fields
 */
export function wordDiagram(word, fields) {
  const cells = fields.flatMap((field) => bitsIn(field).map((bit, index) => html(
    'div',
    { class: classes(`role-${field.role}`, index === 0 && 'first') },
    bitCell(word, bit),
    html('small', {}, field.letter),
  )));
  const used = fields.filter((field) => field.role !== 'unused' || field.meaning !== 'zero');
  const key = used.map(({ role, letter, name, low, width, meaning }) => [
    html('span', { class: `letter role-${role}` }, letter),
    name,
    width === 1 ? low : `${low + width - 1}–${low}`,
    meaning,
  ]);
  const grid = html('div', { class: 'word', role: 'img', 'aria-label': `The bits of ${word}` }, cells);
  return [grid, table('bits', ['', 'Field', '#Bits', 'Says'], key)];
}

/**
 * The colour bits of the good mask, with those that differ from `before` lit.
 * @param {string} mask
 * @param {string} before
 * @param {BitField[]} fields
 */
export function maskDiagram(mask, before, fields) {
  const isFlipped = (/** @type {number} */ bit) => bitOf(mask, bit) !== bitOf(before, bit);
  const groups = fields.map((field) => html(
    'div',
    { class: `mask-field role-${field.role}` },
    html('div', {}, bitsIn(field).map((bit) => bitCell(mask, bit, isFlipped(bit)))),
    field.name,
  ));
  const flipped = fields.filter((field) => bitsIn(field).some(isFlipped)).map(({ name }) => name);
  const remark = flipped.length > 0 ? `Flipped: ${flipped.join(', ')}` : 'The good colour';
  const bits = html('div', { class: 'mask-bits' }, groups);
  return html('div', {}, bits, html('p', { class: 'flips' }, remark));
}
