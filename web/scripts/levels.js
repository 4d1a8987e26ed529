// Arithmetic on rows of levels.
//
// A row is {time, seconds, band, lowHz, columnHz, levels, share}. `band` is the whole row's two edges,
// `share` is the fraction of its FFT frames that arrived, and a missing row has no `levels`.
// A viewport is {lowHz, highHz, lowDb, highDb}: the ranges of the axes.

/** Makes a row of the daemon's answer, whose `columns` count `steps` to a dB. */
export function parseRow(answer, steps, columns = answer.columns) {
  const levels = Float32Array.from(columns ?? [], (count) => (count ?? NaN) / steps);
  const { time_s: time, seconds, band_hz: band, low_hz: lowHz, column_hz: columnHz, share } = answer;
  return { time, seconds, band, lowHz, columnHz, share, levels: levels.some(Number.isFinite) ? levels : undefined };
}

/** Returns a level for each of `width` pixels: the maximum of the columns that the pixel covers, or NaN. */
export function resample(row, { lowHz, highHz }, width) {
  const pixels = new Float32Array(width).fill(NaN);
  const step = (highHz - lowHz) / width / row.columnHz;
  const start = (lowHz - row.lowHz) / row.columnHz;
  for (let x = 0; x < width && row.levels; x++) {
    const end = Math.min(Math.ceil(start + (x + 1) * step - 1e-4), row.levels.length);
    for (let i = Math.max(Math.floor(start + x * step + 1e-4), 0); i < end; i++) {
      if (Number.isFinite(row.levels[i]) && !(pixels[x] >= row.levels[i])) pixels[x] = row.levels[i];
    }
  }
  return pixels;
}

export const columnAt = (row, hz) => Math.floor((hz - row.lowHz) / row.columnHz);

/** Returns the row's highest level, and one that lies in its noise. */
export function measureRow(row) {
  const sorted = (row.levels ?? new Float32Array()).filter((db) => db > -299).sort();
  return sorted.length ? { lowDb: sorted[sorted.length >> 4], highDb: sorted.at(-1) } : undefined;
}

/** Returns the least of 1, 2 and 5 times a power of ten that is not below `least`. */
export const roundStep = (least) => [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((s) => s >= least);

/** Returns a range that holds these measures. It is the old one while that still fits, so that it seldom moves. */
export function fitRange(old, measures, isFine) {
  const known = measures.filter(Boolean);
  if (!known.length) return old;
  const high = Math.max(...known.map((one) => one.highDb));
  const low = Math.max(high - 150, Math.min(...known.map((one) => one.lowDb)));
  const step = isFine ? roundStep(Math.max(high - low, 0.3) / 3) : 5;
  const highDb = step * Math.ceil(high / step + 0.5);
  const lowDb = Math.min(step * Math.floor(low / step - 1), highDb - (isFine ? 4 : 6) * step);
  const stillFits = old && old.highDb > high && old.highDb <= highDb + 2 * step && old.lowDb < low - step / 2 && old.lowDb >= lowDb - 2 * step;
  return stillFits ? old : { lowDb, highDb };
}
