// Commands of zgc-agent for the core that this page shows, ready to paste into a shell.

import { isTrace, trace } from './data.js';
import { aside, html } from './dom.js';

/** @import { Leaf } from './dom.js' */

/** @param {string} word */
const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** @param {URL | Location} url */
function pathOf({ pathname }) {
  try {
    return decodeURIComponent(pathname).replace(/^\/(?=[A-Z]:)/i, '');
  } catch {
    return pathname;
  }
}

const { input: INPUT, options: OPTIONS } = trace.command ?? { input: 'CORE', options: [] };
const IS_BESIDE_PAGE = /^\.\.?\//.test(INPUT);
const IS_FILE = location.protocol === 'file:';
const PAGE_PATH = IS_FILE ? pathOf(location) : pathOf(location).split('/').at(-1) || 'heap.html';
/** The page holds no absolute path, but the browser knows where the page is. */
const INPUT_PATH = IS_FILE && IS_BESIDE_PAGE
  ? pathOf(new URL(INPUT.split('/').map(encodeURIComponent).join('/'), location.href))
  : INPUT.replace(/^-/, './-');

/**
 * Copies `text`, and says on `button` how that went.
 * @type {(button: HTMLElement, text: string, advice: string) => Promise<void>}
 */
export async function copy(button, text, advice) {
  const label = (button.dataset.label ??= button.textContent ?? '');
  try {
    await navigator.clipboard.writeText(text);
    button.textContent = 'Copied';
  } catch {
    button.textContent = advice;
  }
  setTimeout(() => { button.textContent = label; }, 2000);
}

/** @type {(words: string[], afterwards: string) => Leaf[]} */
function commandBox(words, afterwards) {
  const line = ['zgc-agent', ...words].map(quoted).join(' ');
  /** @type {HTMLElement} */
  const button = html('button', { type: 'button', 'data-key': `copy-${words[0]}`, click: () => copy(button, line, 'Select it') }, 'Copy');
  const folder = IS_BESIDE_PAGE ? 'the folder of this page' : `the folder that holds ${INPUT}`;
  const unknown = 'Put the path of the core, or of the trace’s folder, in place of CORE. ';
  const place = IS_FILE && IS_BESIDE_PAGE ? '' : trace.command ? `Run it in ${folder}. ` : unknown;
  return [html('div', { class: 'command' }, html('code', { 'data-command': words[0] }, line), button), aside(place, afterwards)];
}

/** @type {(option: '--include' | '--include-class', value: string) => Leaf[]} */
export const includeCommand = (option, value) =>
  commandBox(['explore', INPUT_PATH, '-o', PAGE_PATH, ...OPTIONS, option, value], 'It writes this page again. Reload the page afterwards.');

/**
 * A question about one object. A trace has many cores, and the page does not know their folders.
 * @type {(name: 'path' | 'referrers' | 'retained', address: string, purpose: string) => Leaf[]}
 */
export function queryCommand(name, address, purpose) {
  const reading = OPTIONS.flatMap((word, i) => (['--jdk', '--newest-profile'].includes(word) ? [word, OPTIONS[i + 1]] : []));
  return isTrace ? [] : commandBox([name, INPUT_PATH, address, ...reading], purpose);
}
