// The table of events. A click on one goes to it.

import { element, get } from "./client.js";
import { formatLevel, formatQuantity, formatTime, powerUnit } from "./format.js";
import { source } from "./rows.js";
import { changeView } from "./view.js";

const KEPT = 1024;

let [ended, open, next, run] = [[], [], 0, undefined];

let pointedAtMs = -Infinity;
element("events").onpointermove = () => (pointedAtMs = performance.now());

export const listEvents = () => [...open, ...ended];

function goToEvent(event) {
  const reach = Math.max(3 * (event.occupied_hz ?? event.bandwidth_hz), 40 * source.binHz);
  const signal = source.signals.includes(event.signal) ? { signal: event.signal } : { signal: event.signal, output: "" };
  const place = { time: event.time_ns / 1e9 + event.duration_s / 2, zoom: [event.peak_hz - reach, event.peak_hz + reach] };
  changeView({ ...signal, ...place, marker: event.peak_hz, origin: undefined });
}

function fillLine(line, event) {
  const cells = [
    formatTime(event.time_ns / 1e9 + 1e-6),
    formatQuantity(event.peak_hz, "Hz", source.binHz),
    event.open ? "–" : formatQuantity(event.occupied_hz, "Hz"),
    event.open ? "going on" : formatQuantity(event.duration_s, "s"),
    event.open ? "–" : formatLevel(event.power_db, powerUnit(source.unit)),
    event.snr_db === null ? "–" : `${event.snr_db.toFixed(1)} dB`,
    event.signal,
  ];
  // The button is there for the keyboard, and its click reaches the line.
  if (!line.cells.length) line.insertCell().append(document.createElement("button"));
  cells.forEach((text, i) => ((i ? (line.cells[i] ?? line.insertCell()) : line.cells[0].firstChild).textContent = text));
  line.onclick = () => goToEvent(event);
}

/** Lines of ended events are never rebuilt, so that they keep the focus and take a click. */
export async function fetchEvents() {
  // New lines would push aside the one that the user is about to click.
  if (performance.now() - pointedAtMs < 1500) return;
  const answer = await get("events", { after: next });
  const table = element("events");
  if (answer.run !== run) {
    const hadStaleCursor = next > 0;
    [ended, open, next, run] = [[], [], 0, answer.run];
    table.replaceChildren();
    if (hadStaleCursor) return;
  }
  for (let count = open.length; count < answer.open.length; count++) table.insertRow(0);
  for (let count = open.length; count > answer.open.length; count--) table.deleteRow(0);
  ({ open, next } = answer);
  open.forEach((event, i) => fillLine(table.rows[i], event));
  for (const event of answer.events) fillLine(table.insertRow(open.length), event);
  ended = [...answer.events.reverse(), ...ended].slice(0, KEPT);
  while (table.rows.length > open.length + KEPT) table.deleteRow(-1);
}
