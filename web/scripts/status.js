// The header: the daemon's health and counters.

import { element, get, show } from "./client.js";
import { formatQuantity } from "./format.js";
import { source } from "./rows.js";

/** The daemon's settings, or undefined until they have come. */
export let config;

export function showDisconnected() {
  show("health", "no connection; trying again", "bad");
  for (const id of ["rate", "loss", "level"]) show(id, "–");
}

export async function fetchStatus() {
  const status = await get("status");
  config = status.config;
  source.hasRecords = Boolean(config.input.record_samples);
  const missing = status.missing_share;
  const drops = Object.entries(status.counters.dropped).filter(([, count]) => count);
  const selected = status.signals.find((signal) => signal.id === source.signal);
  const clipped = selected?.clipped > 1e-3 ? `, ${(100 * selected.clipped).toFixed(1)}% clipped` : "";

  show("health", status.healthy ? "healthy" : status.problem, status.healthy ? "good" : "bad");
  show("input", status.format ? `${formatQuantity(status.sample_rate_hz, "S/s", status.sample_rate_hz / 1000)} ${status.format}` : "–");
  show("rate", formatQuantity(status.bits_per_s ?? 0, "bit/s"));
  show("loss", missing ? `${Number((100 * missing).toPrecision(2))}%` : "none", missing ? "bad" : "");
  show("dropped", drops.map(([cause, count]) => `${count} ${cause}`).join(", ") || "none");
  show("level", Number.isFinite(selected?.level_dbfs) ? `${selected.level_dbfs.toFixed(1)} dBFS${clipped}` : "–", clipped ? "bad" : "");
  show("source", [config.input.source].flat().join(", "));
  show("count", `${status.events} events (UTC)`);
  element("detections").hidden = !config.detect;
}
