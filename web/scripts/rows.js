// The waterfall's rows: fetches those that are in sight, and keeps the place in time.

import { get } from "./client.js";
import { UNITS } from "./format.js";
import { measureRow, parseRow } from "./levels.js";
import { changeView, onViewChange, view } from "./view.js";

const MAX_GAP_LINES = 40; // the most waterfall lines drawn for one period without rows
const GAP = Object.freeze({ share: 1, isGap: true });
const SLOW = "slow:";

/** What the daemon last said of the chosen output. It holds the rows from `first` to `count` - 1. */
export const source = { first: 0, count: 0, signals: [], outputs: [], unit: "dB", rowSeconds: 0.05, notice: "" };

const cache = new Map();
let place; // while paused: {at, top}, the numbers of the spectrum's row and of the waterfall's first
let grownAtMs = 0;
let isOwnChange = false;

onViewChange((names) => {
  if (names.includes("output") || names.includes("signal")) cache.clear();
  if (names.includes("output")) Object.assign(source, { first: 0, count: 0 });
  if (names.includes("output") || (names.includes("time") && !isOwnChange)) place = undefined;
  if (!isOwnChange) source.notice = "";
});

function changeOwn(changes) {
  isOwnChange = true;
  changeView(changes);
  isOwnChange = false;
}

export const isSeeking = () => view.time !== undefined && !place;
export const pausedAt = () => place?.at;

/** Writes the time of the paused row into the view, once that row is known. */
export function noteTime(number, row) {
  if (number === place?.at) changeOwn({ time: Number((row.time + row.seconds / 2).toFixed(6)) });
}

/** Pauses at a row. The waterfall moves with it, unless it `stays`. */
export function goTo(number, stays = false) {
  if (source.count <= source.first) return;
  const clamp = (wanted) => Math.max(source.first, Math.min(source.count - 1, wanted));
  const from = place ?? { at: source.count - 1, top: source.count - 1 };
  const at = stays ? number : clamp(number);
  place = { at, top: stays ? from.top : clamp(from.top + at - from.at) };
  source.notice = "";
  changeOwn({ time: view.time ?? 0 });
  if (cache.has(at)) noteTime(at, cache.get(at));
}

export const scrollBy = (count) => goTo((place?.at ?? source.count - 1) + count);

/** Where the time lies before this output's rows, the live view's may still have it, or its slow ones. */
function finishSeeking(answer, lines) {
  if (answer.found !== undefined) {
    place = { at: answer.found, top: Math.min(source.count - 1, answer.found + (lines >> 1)) };
  } else if (view.output !== SLOW) {
    changeOwn({ output: view.output ? "" : SLOW });
  } else {
    goTo(source.first);
    source.notice = "that time is no longer in the history";
  }
}

function describeSource(answer) {
  if (answer.run !== source.run || answer.count < source.count) {
    cache.clear();
    place = undefined;
  }
  if (answer.run !== source.run || answer.count !== source.count) grownAtMs = performance.now();
  Object.assign(source, { run: answer.run, first: answer.first ?? 0, count: answer.count ?? 0, outputs: answer.outputs });
  if (answer.output !== undefined) changeOwn({ output: answer.output });
  if (answer.unit === undefined) return;
  if (!answer.signals.includes(view.signal)) changeOwn({ signal: undefined });
  const { signal, signals, product, row_s: rowSeconds, bin_width_hz: binHz } = answer;
  Object.assign(source, { signal, signals, product, rowSeconds, binHz, unit: UNITS[answer.unit] });
}

/** Returns the numbers of the newest run of rows in sight that must be fetched. */
function findWanted(key, lines) {
  const top = place?.top ?? source.count - 1;
  const lowest = Math.max(source.first, top - lines);
  const isStale = (number) => number >= lowest && cache.get(number)?.key !== key;
  let before = top + 1;
  while (before > lowest && !isStale(before - 1)) before--;
  let after = before;
  while (isStale(after - 1)) after--;
  for (const number of cache.keys()) if (number < top - 2 * lines || number > top + lines) cache.delete(number);
  return after < before && { after, before };
}

/** Fetches new rows, and some of the older ones in sight. Returns whether more are wanted. */
export async function fetchRows(columns, lines) {
  const makeQuery = () => ({ output: view.output, signal: view.signal, product: view.product, low_hz: view.zoom?.[0], high_hz: view.zoom?.[1], columns, events: 0 });
  const key = JSON.stringify(makeQuery());
  const ask = async (range) => {
    const time_s = isSeeking() ? view.time : undefined;
    const answer = await get("spectrum", { ...makeQuery(), ...range, time_s });
    if (key !== JSON.stringify(makeQuery())) return false;
    describeSource(answer);
    for (const received of answer.rows) {
      const row = parseRow(received, 10);
      cache.set(received.number, { ...row, key, number: received.number, measures: measureRow(row) });
    }
    const wasSought = time_s !== undefined && time_s === view.time && isSeeking();
    if (wasSought && answer.next === answer.count && source.count > source.first) finishSeeking(answer, lines);
    return answer.next === answer.count;
  };
  if (!(await ask(view.time === undefined ? { after: source.count } : { before: 0 })) || isSeeking()) return false;
  const wanted = findWanted(key, lines);
  return wanted && (await ask(wanted)) && Boolean(findWanted(key, lines));
}

/** Returns for how long no row has come, if that is long enough to say so. */
export function measureSilence() {
  const seconds = (performance.now() - grownAtMs) / 1000 - source.rowSeconds;
  return view.time === undefined && !source.hasRecords && seconds > 1 ? seconds : 0;
}

/** Returns the waterfall's lines from the top: rows, gaps, and undefined for a row that is not yet here. */
export function listLines(most) {
  const lines = [];
  const addGap = (seconds) => lines.push(...Array(Math.max(0, Math.min(Math.round(seconds / source.rowSeconds), MAX_GAP_LINES))).fill(GAP));
  if (isSeeking() || !source.count) return lines;
  addGap(measureSilence());
  for (let number = place?.top ?? source.count - 1; lines.length < most && (number >= source.first || cache.has(number)); number--) {
    const [row, newer] = [cache.get(number), lines.at(-1)];
    if (row && newer?.time !== undefined && !source.hasRecords) addGap(newer.time - row.time - row.seconds);
    lines.push(row);
  }
  return lines.slice(0, most);
}
