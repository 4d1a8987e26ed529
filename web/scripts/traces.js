// The spectrum's traces: the chosen signal's mean and max hold, and the means of the overlaid ones.
// A trace is a row with `signal`, and with `peakHz`, the frequency of each column's strongest bin.

import { get } from "./client.js";
import { parseRow } from "./levels.js";
import { divide, storeReference } from "./reference.js";
import { isSeeking, measureSilence, noteTime, pausedAt, source } from "./rows.js";
import { changeView, onViewChange, view } from "./view.js";

const ALL_COLUMNS = 65536;

let latest = { means: [] };

onViewChange((names) => {
  if (names.includes("output") || names.includes("signal")) latest = { means: [] };
  if (names.includes("cleared")) latest.hold = undefined;
});

export const shownSignals = () => [source.signal, ...view.overlay.filter((id) => id !== source.signal && source.signals.includes(id))];

const clearedPrefix = () => `${source.run},${view.output},`;
export const clearHold = () => changeView({ cleared: clearedPrefix() + source.count });

function makeQuery(columns, zoom) {
  const before = pausedAt() === undefined ? undefined : pausedAt() + 1;
  const from = view.cleared?.startsWith(clearedPrefix()) ? Number(view.cleared.slice(clearedPrefix().length)) : 0;
  const extras = { hold_from: view.hold ? from : undefined, band_low_hz: view.band?.[0], band_high_hz: view.band?.[1] };
  return { common: { output: view.output, low_hz: zoom?.[0], high_hz: zoom?.[1], columns, rows: view.average, before }, extras, signals: shownSignals() };
}

/** Returns undefined if the daemon gave no levels. */
async function request({ common, extras, signals }) {
  const answers = await Promise.all(signals.map((signal, i) => get("trace", { ...common, signal, ...(i ? {} : extras) })));
  if (!answers.every((answer) => answer.columns)) return undefined;
  const means = answers.map((answer) => ({
    ...parseRow(answer, 100),
    signal: answer.signal,
    peakHz: answer.peak_bins.map((bin, i) => answer.low_hz + i * answer.column_hz + (bin + 0.5) * answer.bin_width_hz),
  }));
  const [{ hold, number, tuned, averaged, power_db: powerDb, occupied_hz: occupiedHz }] = answers;
  const holdKey = JSON.stringify([{ ...common, rows: 0, before: 0 }, extras.hold_from, tuned, source.run]);
  return { means, number, averaged, powerDb, occupiedHz, hold: hold && { ...parseRow(answers[0], 100, hold), key: holdKey } };
}

export async function fetchTraces(columns) {
  if (isSeeking() || source.count <= source.first) return;
  const query = makeQuery(columns, view.zoom);
  const traces = await request(query);
  if (!traces || JSON.stringify(query) !== JSON.stringify(makeQuery(columns, view.zoom))) return;
  // The daemon forgets the rows since the hold was cleared, but an open page need not.
  if (traces.hold?.levels && latest.hold?.levels && traces.hold.key === latest.hold.key) {
    traces.hold.levels = traces.hold.levels.map((db, i) => Math.max(db, latest.hold.levels[i]));
  }
  latest = traces;
  noteTime(traces.number, traces.means[0]);
}

function display(traces) {
  const adjust = (signal, row) => (view.divide ? divide(view.output, signal, row) : row);
  const means = traces.means.map((mean) => adjust(mean.signal, mean));
  return { ...traces, means, hold: view.hold ? adjust(source.signal, traces.hold) : undefined };
}

/** Returns the traces as they are to be shown. A sender that has stopped leaves only its hold. */
export function currentTraces() {
  const traces = display(latest);
  return measureSilence() ? { means: traces.means.map((mean) => ({ ...mean, levels: undefined })), hold: traces.hold } : traces;
}

/** Returns the traces in sight with a column for each bin, as far as the daemon allows, or undefined. */
export async function fetchFullTraces() {
  const traces = await request(makeQuery(ALL_COLUMNS, view.zoom));
  return traces && display(traces);
}

export async function storeReferences() {
  const means = (await request(makeQuery(ALL_COLUMNS)))?.means.filter((mean) => mean.levels) ?? [];
  for (const mean of means) storeReference(view.output, mean.signal, mean);
  if (means.length) changeView({ divide: true });
}
