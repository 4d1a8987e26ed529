// The marker: finds peaks on a trace, and reads it out.

import { formatLevel, formatQuantity } from "./format.js";
import { columnAt } from "./levels.js";
import { changeView, view } from "./view.js";

/** Whether the trace falls by `excursion` on this side before it rises above the column. */
function falls(levels, column, step, excursion) {
  let at = column + step;
  while (levels[at] > levels[column] - excursion && (step < 0 ? levels[at] < levels[column] : levels[at] <= levels[column])) at += step;
  return !(levels[at] > levels[column] - excursion);
}

/** Returns the columns of the peaks, strongest first. */
function listPeaks({ levels }, excursion) {
  const isPeak = (column) => Number.isFinite(levels[column]) && falls(levels, column, -1, excursion) && falls(levels, column, 1, excursion);
  return [...levels.keys()].filter(isPeak).sort((a, b) => levels[b] - levels[a]);
}

export const strongestColumn = ({ levels }) => levels.reduce((best, db, i) => (db > levels[best] || Number.isNaN(levels[best]) ? i : best), 0);
export const levelAt = (trace, hz) => trace?.levels?.[columnAt(trace, hz)];

export function markPeak(trace) {
  if (trace?.levels) changeView({ marker: trace.peakHz[strongestColumn(trace)] });
}

export function markNextPeak(trace, viewport) {
  if (!trace?.levels) return;
  const level = levelAt(trace, view.marker) ?? Infinity;
  const marked = columnAt(trace, view.marker);
  const peaks = listPeaks(trace, Math.min(6, (viewport.highDb - viewport.lowDb) / 10));
  const next = peaks.find((column) => trace.levels[column] < level || (trace.levels[column] === level && column > marked));
  if (next !== undefined) changeView({ marker: trace.peakHz[next] });
}

/** Puts the marker on the strongest column within `reach` of a frequency. */
export function markNear(trace, hz, reach) {
  if (!trace?.levels) return;
  const first = Math.max(0, columnAt(trace, hz - reach));
  const near = trace.levels.subarray(first, Math.max(first, columnAt(trace, hz + reach) + 1));
  if (near.length) changeView({ marker: trace.peakHz[first + strongestColumn({ levels: near })] });
}

export function moveMarker(trace, columns) {
  if (!trace?.levels) return;
  const column = view.marker === undefined ? trace.levels.length >> 1 : columnAt(trace, view.marker) + columns;
  changeView({ marker: trace.peakHz[Math.max(0, Math.min(trace.levels.length - 1, column))] });
}

export function toggleDelta(trace) {
  if (view.marker === undefined) markPeak(trace);
  changeView({ origin: view.origin === undefined ? view.marker : undefined });
}

export function describeMarker(trace, unit, binHz) {
  if (view.marker === undefined) return "";
  const level = levelAt(trace, view.marker);
  if (view.origin === undefined) return `marker ${formatQuantity(view.marker, "Hz", binHz / 2)}, ${formatLevel(level, unit, 2)}`;
  return `Δ ${formatQuantity(view.marker - view.origin, "Hz", binHz / 2)}, ${formatLevel(level - levelAt(trace, view.origin), "dB", 2)}`;
}
