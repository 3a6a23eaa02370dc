// The heap map: every page to scale, on a grid of granules that stays put from step to step.

import { GRANULE, allRanges, covers } from './data.js';
import { byId, classes, drawing, drawingWidth, fill, html, legend, shape, svg } from './dom.js';
import { ageOf, bytes, clipped, counted, hex, hueOf, kindOf } from './format.js';
import { choose, currentStep, state } from './state.js';

/** @import { Page, Table } from './data.js' */
/** @typedef {{start: number, size: number}} Range */
/** @typedef {{x: number, y: number, width: number, first: number, count: number}} Piece */
/** @typedef {ReturnType<typeof gridFor>} Grid */

/** A longer run of granules that no step uses is cut down to one cell. */
const LONGEST_GAP = 8;
/** Cells this wide have room for words, and for one letter. */
const ROOMY = 56;
const LETTERED = 17;
/** A few objects in a page of megabytes would be too thin to see. */
const THINNEST = 3;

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

/** @type {(width: number, lanes: number) => {columns: number, cell: number, tile: number, lane: number, pitch: number, height: number}} */
function gridFor(width, lanes) {
  const last = runs.at(-1);
  const cells = last ? last.cell + last.end - last.first : 0;
  const [widest, narrowest, idealRows] = [130, 7, Math.max(1, Math.sqrt(cells) / 3)];
  const wanted = Math.max(Math.ceil(cells / Math.floor(idealRows)), Math.ceil(width / widest));
  const most = Math.floor(width / (cells <= 64 ? ROOMY : narrowest));
  const columns = Math.max(Math.min(wanted, most), Math.ceil(cells / 2000), 1);
  const cell = width / columns;
  const [tile, lane] = cell >= ROOMY ? [56, 14] : [Math.max(10, Math.min(34, cell * 1.2)), cell >= LETTERED ? 5 : 3];
  const pitch = (cell >= ROOMY ? 16 : 2) + tile + lanes * (lane + 2) + 2;
  return { columns, cell, tile, lane, pitch, height: Math.ceil(cells / columns) * pitch };
}

/**
 * The rectangles of a range, which may wrap over several rows.
 * @type {(grid: Grid, range: Range) => Piece[]}
 */
function piecesOf({ columns, cell, pitch }, { start, size }) {
  const run = runs.findLast(({ first }) => first <= start / GRANULE) ?? runs[0];
  const pieces = [];
  for (let first = 0; first < size / GRANULE;) {
    const index = run.cell + start / GRANULE - run.first + first;
    const count = Math.min(size / GRANULE - first, columns - (index % columns));
    const y = Math.floor(index / columns) * pitch + (cell >= ROOMY ? 16 : 2);
    const width = count * cell - (cell >= LETTERED ? 4 : 2);
    pieces.push({ x: (index % columns) * cell + 1, y, width, first, count });
    first += count;
  }
  return pieces;
}

/** @type {(grid: Grid, page: Page, piece: Piece) => (SVGElement | false)[]} */
function pagePiece({ cell, tile }, page, { x, y, width, first, count }) {
  const isRoomy = cell >= ROOMY;
  const gauge = isRoomy ? { y: y + tile - 17, height: 16 } : { y: y + tile / 2, height: tile / 2 };
  const bar = (/** @type {string} */ name, /** @type {number} */ amount, /** @type {number} */ least) => {
    const share = Math.min(1, (amount / GRANULE - first) / count);
    const length = Math.min(width, Math.max(isRoomy ? least : least / 2, share * width));
    return share > 0 && svg('rect', { class: name, x, width: length, ...gauge });
  };
  const frame = { x, y, width, height: tile, rx: 2 };
  const letters = Math.floor((width - 8) / 6.4);
  const full = [page.kind, ageOf(page)].filter(Boolean).join(' · ');
  const brief = page.kind.charAt(0).toUpperCase() + (isRoomy ? ` ${ageOf(page)}` : hueOf(page) === 'survivor' ? page.age : '');
  const label = isRoomy && full.length <= letters ? full : brief;
  const hasText = first === 0 && cell >= LETTERED;
  return [
    svg('rect', { class: 'frame', ...frame }),
    bar('garbage', page.used, page.used > page.live ? 2 * THINNEST : THINNEST),
    bar('reachable', page.live, THINNEST),
    page.selected && svg('rect', { class: 'hatched', ...frame, ...(isRoomy && gauge) }),
    hasText && svg('text', isRoomy ? { class: 'strong', x: x + 5, y: y + 16 } : { class: 'quiet', x: x + 3, y: y + tile / 2 - 2 }, label),
    hasText && isRoomy && svg('text', { class: 'quiet', x: x + 5, y: y + 32 },
      letters > 11 ? counted(page.objects, 'object') : clipped(`${page.objects} obj`, letters + 1)),
  ];
}

/** @param {Range} range */
const isChosen = (range) => state.choice.page !== undefined && covers(range, state.choice.page);

/** @type {(grid: Grid, page: Page) => SVGElement} */
function pageShape(grid, page) {
  const pieces = piecesOf(grid, page);
  const pinned = currentStep().byId.get(state.pin ?? 0);
  const [{ x, y, width }] = pieces;
  return shape({
    key: `page-${hex(page.start)}`,
    label: `Page ${hex(page.start)}: ${kindOf(page)}. ${bytes(page.used)} of ${bytes(page.size)} used, ` +
      `${bytes(page.live)} reachable.${page.selected ? ' In the relocation set.' : ''}`,
    class: classes('page', hueOf(page), page.selected && 'relocating', isChosen(page) && 'chosen'),
    click: () => choose({ page: page.start }),
  },
  pieces.flatMap((piece) => pagePiece(grid, page, piece)),
  pinned && covers(page, pinned.offset) && svg('circle', { class: 'pin', cx: x + width - 3, cy: y + 2, r: 6 }));
}

/** @type {(grid: Grid, table: Table, lane: number) => SVGElement} */
function tableShape(grid, table, lane) {
  const owner = table.generation === 'single' ? '' : `${table.generation} `;
  const parts = piecesOf(grid, table).flatMap(({ x, y, width, first }) => {
    const top = y + grid.tile + 3 + lane * (grid.lane + 2);
    const text = width > 85 ? `${owner}table: ${table.count}` : `${owner || 'table '}${table.count}`;
    return [
      svg('rect', { x, y: top, width, height: grid.lane, rx: 2 }),
      first === 0 && grid.cell >= ROOMY && svg('text', { x: x + 5, y: top + 10.5 }, text),
    ];
  });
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
    const cells = granules.flatMap((range) => piecesOf(grid, range).flatMap(({ x, y, width }) => [
      svg('rect', { class: 'granule', x, y, width, height: grid.tile, rx: 2 }),
      grid.cell >= ROOMY && hex(range.start).length * 6.4 < grid.cell * (range.start % (2 * GRANULE) ? 1 : 2) &&
        svg('text', { class: 'address', x, y: y - 4 }, hex(range.start)),
    ]));
    const [{ x, y, width }] = piecesOf(grid, { start: end * GRANULE, size: GRANULE });
    const gap = svg('text', { class: 'quiet', x: x + width / 2, y: y + grid.tile / 2 + 4, 'text-anchor': 'middle' }, '⋯');
    return index < runs.length - 1 ? [...cells, gap] : cells;
  });
}

/** @type {(isGenerational: boolean, grid: Grid) => HTMLElement} */
function mapLegend(isGenerational, grid) {
  const box = (/** @type {string} */ names) => svg('rect', { class: names, width: 24, height: 12, rx: 2 });
  const lane = (/** @type {string} */ names) => svg('g', { class: names }, svg('rect', { y: 3, width: 24, height: 6, rx: 2 }));
  return legend([
    isGenerational && [[box('frame eden')], 'eden'],
    isGenerational && [[box('frame survivor')], 'survivor'],
    isGenerational && [[box('frame old')], 'old'],
    [[box('reachable eden')], 'reachable'],
    [[box('garbage eden')], 'garbage'],
    [[box('hatched')], 'relocation set'],
    [[lane('lane')], 'forwarding table'],
    [[lane('lane finished')], 'finished table'],
    grid.cell < 100 && grid.cell >= LETTERED && [html('b', {}, 'S M L'), 'small, medium, large'],
    runs.length > 1 && [html('b', {}, '⋯'), 'unused addresses'],
  ]);
}

export function renderMap() {
  const [step, card] = [currentStep(), byId('map-card')];
  const width = drawingWidth(card);
  const grid = gridFor(width, step.generations.length);
  const totals = step.totals && ` ${bytes(step.totals[0])} used of ${bytes(step.totals[2])}.`;
  const about = html('span', { class: 'quiet small' }, `${counted(step.pages.length, 'page')}.`, totals, ' Each cell is a granule of 2 MiB.');
  fill(
    card,
    html('div', { class: 'heading' }, html('h2', {}, 'Heap map'), about),
    drawing(width, grid.height, ground(grid),
      step.pages.map((page) => pageShape(grid, page)),
      step.tables.map((table) => tableShape(grid, table, Number(table.generation === 'old')))),
    mapLegend(step.generations.length > 1, grid),
  );
}
