// The inspector's view of a class: its totals, and those of its instances that the page has.

import { includeCommand } from './command.js';
import { aside, facts, html, table } from './dom.js';
import { bytes, counted, grouped, sourceName } from './format.js';
import { breakable, objectLink, titled } from './overview.js';
import { largestFirst, sizeOf } from './retention.js';
import { pathLine } from './root-path.js';

/** @import { HeapObject, Step } from './data.js' */
/** @import { Leaf } from './dom.js' */

const MOST_INSTANCES = 100;
/** As many as `--include-class` brings in. */
const INCLUDED_INSTANCES = 10;
/** An instance stands out if it retains this share of what all of them take. */
const OUTSTANDING = 0.01;

/** @type {(step: Step, name: string, title: string, objects: HeapObject[]) => Leaf[]} */
function instanceList(step, name, title, objects) {
  const rows = objects.map((object) =>
    [[objectLink(object, name), html('div', { class: 'quiet small wraps' }, breakable(pathLine(step, object)))], bytes(sizeOf(object))]);
  return rows.length === 0 ? [] : [html('h3', {}, title), table(name, ['Object and its path', step.retained ? '#Retains' : '#Size'], rows)];
}

/** @type {(step: Step, name: string) => Leaf[]} */
export function classView(step, name) {
  const rows = step.histogram.filter((row) => row.class === name);
  const sum = (/** @type {'instances' | 'bytes' | 'retained'} */ key) => rows.reduce((total, row) => total + (row[key] ?? 0), 0);
  const shown = largestFirst(step.objects.filter((object) => object.class === name));
  const mirror = step.objects.find((object) => object.class === 'java.lang.Class' && object.text === name);
  const sample = rows.flatMap((row) => row.sample ?? []).flatMap((offset) => step.byOffset.get(offset) ?? []);
  const largest = shown.slice(0, MOST_INSTANCES);
  const lists = [
    instanceList(step, 'instances', 'The largest on this page', largest),
    instanceList(step, 'sample', 'A sample from all over the heap', largest.length < sum('instances') ? sample : []),
  ];
  // Where no instance stands out, the usual ones say more.
  if (largest.length > 0 && sizeOf(largest[0]) < OUTSTANDING * sum('bytes')) lists.reverse();
  const missing = sum('instances') - new Set([...largest, ...sample]).size;
  const isShort = rows.length === 0 ? !step.hasEveryClass : shown.length < Math.min(INCLUDED_INSTANCES, sum('instances'));
  return [
    titled(html('h2', {}, breakable(sourceName(name)))),
    facts([
      rows.length > 0 && ['Instances', `${grouped(sum('instances'))}, which take ${bytes(sum('bytes'))}`],
      rows.length > 0 && step.retained !== null && ['They retain', bytes(sum('retained'))],
      rows.length > 1 && ['Loaders', `${rows.length} classes have this name`],
      mirror !== undefined && ['Static fields', objectLink(mirror, 'mirror')],
    ]),
    rows.length === 0 && step.hasEveryClass && aside('No reachable object is of this class.'),
    ...lists.flat(),
    missing > 0 && aside(`${counted(missing, 'instance is', 'instances are')} not listed.`),
    ...(isShort ? [html('p', { class: 'lead-in' }, 'This command brings in the largest instances:'), ...includeCommand('--include-class', name)] : []),
  ];
}
