// Numbers and names, for people.

/** @import { HeapObject, Page, Thread } from './data.js' */

/** @param {number | bigint} value */
export const hex = (value) => `0x${value.toString(16)}`;

/** @param {string} word A 64-bit value in hex, which a number could not hold. */
export const fullWord = (word) => `0x${word.slice(2).padStart(16, '0')}`;

/** @param {number} value */
export const grouped = (value) => value.toLocaleString('en-US');

/** @type {(count: number, noun: string, plural?: string) => string} */
export const counted = (count, noun, plural = `${noun}s`) =>
  `${grouped(count)} ${count === 1 ? noun : plural}`;

/** @param {number} count */
export function bytes(count) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(count, 1)) / 10));
  return `${Number((count / 1024 ** power).toFixed(1))}\u00a0${units[power]}`;
}

/** @type {(part: number, whole: number) => string} */
export function percent(part, whole) {
  const share = (100 * part) / Math.max(1, whole);
  if (share > 0 && share < 0.05) return '<0.1%';
  return `${share.toFixed(share < 9.95 ? 1 : 0)}%`;
}

/** @param {string} text */
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} name Such as `mark-start`. */
export const spaced = (name) => name.replaceAll('-', ' ');

const PRIMITIVES = new Map(Object.entries({
  Z: 'boolean', C: 'char', F: 'float', D: 'double', B: 'byte', S: 'short', I: 'int', J: 'long',
}));

/** @param {string} name As the JVM spells it, such as `[Ljava.lang.String;`. */
export function sourceName(name) {
  const [, brackets, element] = /^(\[+)(.*)$/s.exec(name) ?? [];
  if (!brackets) return name;
  return (PRIMITIVES.get(element) ?? element.replace(/^L|;$/g, '')) + '[]'.repeat(brackets.length);
}

/** @param {string} name */
export const simpleName = (name) => sourceName(name).replace(/^([\w$]+\.)+/, '');

/** @param {HeapObject} object */
export function typeOf(object) {
  if (object.class === 'java.lang.Class' && object.text) return `${simpleName(object.text)}.class`;
  return simpleName(object.class).replace('[]', `[${object.length ?? ''}]`);
}

/** @param {HeapObject} object */
export const nameOf = (object) => `${typeOf(object)} #${object.id}`;

/** @param {Thread} thread */
export const threadName = ({ name, id }) => (name ? `“${name}”` : `#${id ?? '?'}`);

/**
 * The class that gives a page its colour.
 * @param {Pick<Page, 'generation' | 'age'>} page
 */
export function hueOf(page) {
  if (page.generation !== 'young') return page.generation;
  return page.age === 0 ? 'eden' : 'survivor';
}

/**
 * Only a young page has an age worth saying.
 * @param {Pick<Page, 'generation' | 'age'>} page
 */
export function ageOf(page) {
  if (page.generation !== 'young') return '';
  return page.age === 0 ? 'eden' : `age ${page.age}`;
}

/** @param {Pick<Page, 'generation'>} range A page or a forwarding table. */
export const generationOf = ({ generation }) => (generation === 'single' ? '' : generation);

/** @param {Pick<Page, 'generation' | 'age'>} page */
export const lifeOf = (page) => [generationOf(page), ageOf(page)].filter(Boolean).join(', ');

/** @param {Page} page */
export const kindOf = (page) => [page.kind, lifeOf(page)].filter(Boolean).join(', ');
