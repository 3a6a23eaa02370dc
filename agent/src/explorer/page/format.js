// Numbers and names, for people.

/** @import { HeapObject, Page } from './data.js' */

/** @param {number} value */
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
const simpleName = (name) => sourceName(name).replace(/^([\w$]+\.)+/, '');

/** @param {HeapObject} object */
export function typeOf(object) {
  if (object.class === 'java.lang.Class' && object.text) return `${simpleName(object.text)}.class`;
  return simpleName(object.class).replace('[]', `[${object.length ?? ''}]`);
}

/** @param {HeapObject} object */
export const nameOf = (object) => `${typeOf(object)} #${object.id}`;

/**
 * The class that gives a page its colour.
 * @param {Page} page
 */
export function hueOf(page) {
  if (page.generation !== 'young') return page.generation;
  return page.age === 0 ? 'eden' : 'survivor';
}

/** @param {Page} page */
export function ageOf(page) {
  if (page.generation === 'single') return '';
  return hueOf(page) === 'survivor' ? `age ${page.age}` : hueOf(page);
}

/** @param {Page} page */
export const kindOf = (page) => [page.kind, ageOf(page)].filter(Boolean).join(', ');
