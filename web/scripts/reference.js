// The stored reference traces, one for each output and signal. They stay in the browser.
// A passband moves with the tuning, so a reference is laid on a row from the band's lower edge.

import { resample } from "./levels.js";

const STORE = "wirefft-references";
const references = JSON.parse(localStorage.getItem(STORE) ?? "{}");
const resampled = new Map();

/** It changes with every reference that is stored. */
export let referenceSerial = 0;

const nameOf = (output, signal) => `${output === "slow:" ? "" : output} ${signal}`;

export function storeReference(output, signal, trace) {
  const levels = Array.from(trace.levels, (db) => Number(db.toFixed(2)));
  references[nameOf(output, signal)] = { spanHz: trace.band[1] - trace.band[0], columnHz: trace.columnHz, levels };
  resampled.clear();
  referenceSerial++;
  try {
    localStorage.setItem(STORE, JSON.stringify(references));
  } catch (error) {
    // It then lasts until the page is closed.
    if (error.name !== "QuotaExceededError") throw error;
  }
}

export const hasReference = (output, signal) => nameOf(output, signal) in references;

/** Returns the row over its reference. It has no levels if no reference has its span. */
export function divide(output, signal, row) {
  const reference = references[nameOf(output, signal)];
  if (!row?.levels) return row;
  if (!(Math.abs((row.band[1] - row.band[0]) / reference?.spanHz - 1) < 1e-6)) return { ...row, levels: undefined };
  const lowHz = row.lowHz - row.band[0];
  const key = [nameOf(output, signal), lowHz, row.columnHz, row.levels.length].join();
  if (resampled.size > 32) resampled.clear();
  if (!resampled.has(key)) {
    const range = { lowHz, highHz: lowHz + row.levels.length * row.columnHz };
    resampled.set(key, resample({ ...reference, lowHz: 0 }, range, row.levels.length));
  }
  return { ...row, levels: row.levels.map((db, i) => db - resampled.get(key)[i]) };
}
