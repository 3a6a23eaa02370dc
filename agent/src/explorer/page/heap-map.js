// The heap map: every page to scale, on a grid of granules that stays put from step to step.

import { GRANULE, allRanges, covers, pageAt, trace } from './data.js';
import { classes, drawing, drawingWidth, fitted, html, legend, shape, svg } from './dom.js';
import { ageOf, bytes, counted, generationOf, grouped, hex, hueOf, kindOf } from './format.js';
import { choose, currentStep, state } from './state.js';

/** @import { Page, Step, Table } from './data.js' */
/** @import { Child } from './dom.js' */
/** @typedef {{start: number, size: number}} Range */
/** @typedef {{x: number, y: number, width: number, first: number, count: number}} Piece */
/** @typedef {ReturnType<typeof gridFor>} Grid */

/** A longer run of granules that no step uses is cut down to one cell. */
const LONGEST_GAP = 8;
/** Cells this wide have room for words, and for one letter. */
const ROOMY = 58;
const LETTERED = 20;
/** A page this wide has room for its type, generation and age in one line. */
const WORDY = 190;
const WIDEST = 130;
const NARROWEST = 6;
const COMPACT_HEIGHT = 150;
/** A few objects in a page of megabytes would be too thin to see. */
const THINNEST = 3;
/** Room for the lanes' names, at the left of each row. */
const GUTTER = 44;
/** A map with more shapes than this is one stop for Tab, and the arrow keys move within it. */
const MOST_STOPS = 48;

/** Under each row of pages, each generation has a lane for its forwarding tables. */
const LANES = trace.steps.some(({ tables }) => tables.length > 0) ? trace.steps[0].generations.map(({ generation }) => generation) : [];

/** The runs of granules that are drawn, each with its first cell. */
const runs = (() => {
  /** @type {{first: number, end: number, cell: number}[]} */
  const found = [];
  for (const { start, size } of allRanges().sort((a, b) => a.start - b.start)) {
    const [first, end, last] = [start / GRANULE, (start + size) / GRANULE, found.at(-1)];
    if (last && first - last.end <= LONGEST_GAP) last.end = Math.max(last.end, end);
    else found.push({ first, end, cell: last ? last.cell + last.end - last.first + 1 : 0 });
  }
  return found;
})();

/**
 * A small heap gets cells with words in them, and a larger one as many rows as keep it compact.
 * @param {number} fullWidth
 */
function gridFor(fullWidth) {
  const left = LANES.length > 0 ? GUTTER : 0;
  const width = fullWidth - left;
  const last = runs.at(-1);
  const cells = last ? last.cell + last.end - last.first : 0;
  const isRoomy = cells <= Math.max(2 * Math.floor(width / ROOMY), 16);
  const columns = isRoomy
    ? Math.min(Math.max(cells, Math.ceil(width / WIDEST)), Math.floor(width / ROOMY))
    : Math.floor(width / Math.max(NARROWEST, Math.min(40, Math.sqrt((width * COMPACT_HEIGHT) / cells))));
  const cell = width / columns;
  const [above, tile, lane] = isRoomy ? [16, 54, 14] : [2, Math.min(32, cell * 1.2), 9];
  const pitch = above + tile + LANES.length * (lane + 2) + 3;
  const rows = Math.ceil(cells / columns);
  return { isRoomy, columns, rows, cell, left, above, tile, lane, pitch, height: rows * pitch };
}

/** @type {(grid: Grid, generation: string) => number} */
const laneTop = ({ tile, lane }, generation) => tile + 3 + LANES.findIndex((it) => it === generation) * (lane + 2);

/**
 * The rectangles of a range, which may wrap over several rows.
 * @type {(grid: Grid, range: Range) => Piece[]}
 */
function piecesOf({ columns, cell, left, above, pitch }, { start, size }) {
  const run = runs.findLast(({ first }) => first <= start / GRANULE) ?? runs[0];
  const pieces = [];
  for (let first = 0; first < size / GRANULE;) {
    const index = run.cell + start / GRANULE - run.first + first;
    const count = Math.min(size / GRANULE - first, columns - (index % columns));
    const y = Math.floor(index / columns) * pitch + above;
    const width = count * cell - (cell >= LETTERED ? 4 : 2);
    pieces.push({ x: left + (index % columns) * cell + 1, y, width, first, count });
    first += count;
  }
  return pieces;
}

/** @type {(grid: Grid, page: Page, piece: Piece) => (SVGElement | false)[]} */
function pagePiece({ isRoomy, cell, tile }, page, { x, y, width, first, count }) {
  const gauge = isRoomy ? { y: y + tile - 17, height: 16 } : { y: y + tile / 2, height: tile / 2 };
  const bar = (/** @type {string} */ name, /** @type {number} */ amount, /** @type {number} */ least) => {
    const share = Math.min(1, (amount / GRANULE - first) / count);
    const length = Math.min(width, Math.max(isRoomy ? least : least / 2, share * width));
    return share > 0 && svg('rect', { class: name, x, width: length, ...gauge });
  };
  const frame = { x, y, width, height: tile, rx: 2 };
  const [letter, room] = [page.kind.charAt(0).toUpperCase(), { x: x + 5, width: width - 9 }];
  const [objects, sort] = [counted(page.objects, 'object'), `${letter} ${ageOf(page)}`.trim()];
  const [title, ...details] = width < WORDY
    ? [generationOf(page) || page.kind, `${sort}, ${objects}`, `${sort}, ${grouped(page.objects)} obj.`, sort]
    : [kindOf(page), objects];
  const words = () => [fitted('strong', { ...room, y: y + 16 }, title), fitted('quiet', { ...room, y: y + 31 }, ...details)];
  const initial = () => [svg('text', { class: 'initial', x: x + 3, y: y + tile / 2 - 2 }, letter, hueOf(page) === 'survivor' && page.age)];
  return [
    svg('rect', { class: 'frame', ...frame }),
    bar('garbage', page.used, page.used > page.live ? 2 * THINNEST : THINNEST),
    bar('reachable', page.live, THINNEST),
    page.selected && svg('rect', { class: 'hatched', ...frame, ...(isRoomy && gauge) }),
    ...(first > 0 || cell < LETTERED ? [] : (isRoomy ? words : initial)()),
  ];
}

/** @type {(grid: Grid, page: Page) => SVGElement} */
function pageShape(grid, page) {
  const pieces = piecesOf(grid, page);
  const pinned = currentStep().byId.get(state.pin ?? 0);
  const [{ x, y, width }] = pieces;
  return shape({
    key: `page-${hex(page.start)}`,
    label: `Page ${hex(page.start)}: ${kindOf(page)}. ${bytes(page.used)} of ${bytes(page.size)} used, ` +
      `${bytes(page.live)} reachable.${page.selected ? ' In the relocation set.' : ''}`,
    class: classes('page', hueOf(page), page.selected && 'relocating'),
    click: () => choose({ page: page.start }),
  },
  pieces.flatMap((piece) => pagePiece(grid, page, piece)),
  pinned && covers(page, pinned.offset) && svg('circle', { class: 'pin', cx: x + width - 3, cy: y + 2, r: 6 }));
}

/** @type {(grid: Grid, table: Table) => SVGElement} */
function tableShape(grid, table) {
  const owner = table.generation === 'single' ? '' : `${table.generation} `;
  const [top, height] = [laneTop(grid, table.generation), grid.lane];
  const [long, short] = [counted(table.count, 'entry', 'entries'), String(table.count)];
  const parts = piecesOf(grid, table).flatMap(({ x, y, width, first }) => [
    svg('rect', { x, y: y + top, width, height, rx: 2 }),
    first === 0 && grid.isRoomy &&
      fitted('tiny', { x: x + 5, y: y + top + 10.5, width: width - 8 }, `${owner}table: ${long}`, long, short),
  ]);
  return shape({
    key: `table-${table.generation}-${hex(table.start)}`,
    label: `The ${owner}forwarding table of ${hex(table.start)}: ${counted(table.count, 'entry', 'entries')}`,
    class: classes('lane', !table.unfinished && 'finished'),
    click: () => choose({ page: table.start }),
  }, parts);
}

/**
 * The empty granules, and a sign where a long run of them is left out.
 * @param {Grid} grid
 */
function ground(grid) {
  return runs.flatMap(({ first, end }, index) => {
    const granules = grid.cell >= LETTERED
      ? Array.from({ length: end - first }, (_, i) => ({ start: (first + i) * GRANULE, size: GRANULE }))
      : [{ start: first * GRANULE, size: (end - first) * GRANULE }];
    const [labelCells, right] = [Math.ceil((hex(end * GRANULE).length * 6.8) / grid.cell), grid.left + grid.columns * grid.cell];
    const cells = granules.flatMap((range) => piecesOf(grid, range).flatMap(({ x, y, width }) => [
      svg('rect', { class: 'granule', x, y, width, height: grid.tile, rx: 2 }),
      grid.isRoomy && (range.start / GRANULE - first) % labelCells === 0 && x + (labelCells - 0.5) * grid.cell < right &&
        svg('text', { class: 'address', x, y: y - 4 }, hex(range.start)),
    ]));
    const [{ x, y, width }] = piecesOf(grid, { start: end * GRANULE, size: GRANULE });
    const gap = svg('text', { class: 'quiet', x: x + width / 2, y: y + grid.tile / 2 + 4, 'text-anchor': 'middle' }, '⋯');
    return index < runs.length - 1 ? [...cells, gap] : cells;
  });
}

/** @param {Grid} grid */
function laneNames(grid) {
  return Array.from({ length: grid.rows }, (_, row) => row * grid.pitch + grid.above).flatMap((y) => LANES.flatMap((generation) => {
    const middle = y + laneTop(grid, generation) + grid.lane / 2;
    return [
      svg('line', { class: 'rail', x1: grid.left, x2: grid.left + grid.columns * grid.cell - 3, y1: middle, y2: middle }),
      svg('text', { class: 'lane-name', x: grid.left - 5, y: middle + 3.5, 'text-anchor': 'end' }, generationOf({ generation }) || 'tables'),
    ];
  }));
}

/** @type {(map: SVGElement, shapes: SVGElement[]) => void} */
function makeOneStop(map, shapes) {
  let [stop] = shapes;
  for (const it of shapes) it.setAttribute('tabindex', it === stop ? '0' : '-1');
  const moveStop = (/** @type {SVGElement} */ to) => {
    stop.setAttribute('tabindex', '-1');
    (stop = to).setAttribute('tabindex', '0');
    to.focus();
  };
  map.addEventListener('keydown', (event) => {
    const [across, down] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key] ?? [];
    if (across === undefined || event.altKey) return;
    event.preventDefault();
    const corner = (/** @type {Element} */ it) => ['x', 'y'].map((name) => Number(it.querySelector('rect')?.getAttribute(name)));
    const from = /** @type {SVGElement} */ (event.target);
    const [x, y] = corner(from);
    const ahead = shapes.map((it) => ({ it, at: corner(it) })).filter(({ at }) => (at[1] - y) * down > 0);
    const nearest = ahead.sort((a, b) => Math.hypot(a.at[0] - x, a.at[1] - y) - Math.hypot(b.at[0] - x, b.at[1] - y))[0]?.it;
    const to = across === 0 ? nearest : shapes[shapes.indexOf(from) + across];
    if (to) moveStop(to);
  });
}

/** @param {boolean} isGenerational */
function mapLegend(isGenerational) {
  const box = (/** @type {string} */ names) => svg('rect', { class: names, width: 24, height: 12, rx: 2 });
  const lane = (/** @type {string} */ names) => svg('g', { class: names }, svg('rect', { y: 3, width: 24, height: 6, rx: 2 }));
  return legend([
    isGenerational && [[box('frame eden')], 'young: eden'],
    isGenerational && [[box('frame survivor')], 'young: survivor'],
    isGenerational && [[box('frame old')], 'old'],
    [[box('reachable eden')], 'reachable'],
    [[box('garbage eden')], 'garbage, gaps'],
    [[box('hatched')], 'relocation set'],
    [[lane('lane')], 'forwarding table'],
    [[lane('lane finished')], 'finished'],
    runs.length > 1 && [html('b', {}, '⋯'), 'unused addresses'],
  ]);
}

/** @type {(step: Step, width: number) => Element[]} */
function drawMap(step, width) {
  const grid = gridFor(width);
  const totals = step.totals && ` ${bytes(step.totals[0])} used of ${bytes(step.totals[2])}.`;
  const about = html('span', { class: 'quiet small' }, counted(step.pages.length, 'page'), step.hasEveryPage ? '.' : ' are drawn, and the rest left out.',
    totals, ' A cell is 2 MiB.', grid.cell >= LETTERED && ' S, M, L: small, medium, large.',
    LANES.length > 0 && ' The lanes hold forwarding tables.');
  const heading = html('div', { class: 'heading' }, html('h2', {}, 'Heap map'), about);
  if (runs.length === 0) return [heading];
  const shapes = [...step.pages.map((page) => pageShape(grid, page)), ...step.tables.map((table) => tableShape(grid, table))];
  const map = drawing(width, grid.height, ground(grid), laneNames(grid), shapes);
  if (shapes.length > MOST_STOPS) makeOneStop(map, shapes);
  return [heading, map, mapLegend(step.generations.length > 1)];
}

/** Drawing thousands of pages takes seconds, so the map is kept while only the choice changes. */
let drawnMap = { key: '', parts: /** @type {Element[]} */ ([]) };

/** @type {(step: Step, card: HTMLElement) => Child[]} */
export function mapCard(step, card) {
  const width = drawingWidth(card);
  const key = [state.step, state.pin, width].join();
  if (drawnMap.key !== key) drawnMap = { key, parts: drawMap(step, width) };
  const [, map] = drawnMap.parts;
  const page = pageAt(step, state.choice.page ?? step.byId.get(state.choice.object ?? 0)?.offset ?? -1);
  map?.querySelector('.chosen')?.classList.remove('chosen');
  if (page) map?.querySelector(`[data-key="page-${hex(page.start)}"]`)?.classList.add('chosen');
  return drawnMap.parts;
}
