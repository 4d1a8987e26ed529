// Numbers as text.

export const UNITS = { "FS^2": "dBFS", mW: "dBm", "FS^2/Hz": "dBFS/Hz", "mW/Hz": "dBm/Hz", "": "dB" };

/** Formats a value with an SI prefix and digits down to `resolution`; by default 3 significant digits. */
export function formatQuantity(value, unit, resolution = Math.abs(value) / 100) {
  const power = Math.max(-3, Math.min(4, Math.floor(Math.log10(Math.abs(value) || 1) / 3)));
  const decimals = Math.ceil(-Math.log10((resolution || 1) / 1000 ** power) - 1e-9);
  const digits = (value / 1000 ** power).toFixed(Math.max(0, Math.min(9, decimals)));
  return `${digits} ${["n", "µ", "m", "", "k", "M", "G", "T"][power + 3]}${unit}`;
}

export const formatLevel = (db, unit, decimals = 1) => (Number.isFinite(db) ? `${db.toFixed(decimals)} ${unit}` : "no data");

/** The unit of the power in a band, whose bins may be densities. */
export const powerUnit = (unit) => unit.replace("/Hz", "");

export const formatTime = (seconds) => new Date(seconds * 1000).toISOString().slice(11, 23);
