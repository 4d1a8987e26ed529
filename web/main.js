// Polls the server for rows and status, stores them, and handles the page's controls.
// Whatever the server sends goes into the page as text, never as markup.

import { Spectrum, Waterfall, formatTime, formatQuantity, resample } from "./plots.js";

const KEPT_ROWS = 1000;
const MAX_GAP_LINES = 40; // the most waterfall lines drawn for one period without rows
const UNITS = { "FS^2": "dBFS", mW: "dBm", "FS^2/Hz": "dBFS/Hz", "mW/Hz": "dBm/Hz" };
const GAP = Object.freeze({ share: 1 });

const element = (id) => document.getElementById(id);
const spectrum = new Spectrum(element("spectrum"));
const waterfall = new Waterfall(element("waterfall"));

const state = {
  rows: [], // newest first
  events: [],
  next: 0,
  epoch: 0, // incremented when the zoom or signal changes, so that a stale response is ignored
  lastRowAtMs: 0,
  gapLines: 0,
  unit: "dB",
  rowSeconds: 0.05,
};

async function get(route) {
  const response = await fetch(route, { signal: AbortSignal.timeout(5000) });
  return response.json();
}

function show(id, text, style = "") {
  if (element(id).textContent !== text) element(id).textContent = element(id).title = text;
  element(id).className = style;
}

function currentViewport() {
  const [lowHz, highHz] = state.zoom ?? state.band ?? [];
  return state.band && state.range && { lowHz, highHz, ...state.range };
}

// The scale moves in steps of 10 dB, and only when the levels no longer fit it.
function fitRange(levels) {
  const sorted = levels.filter((db) => !Number.isNaN(db)).sort();
  if (!sorted.length) return;
  const highDb = 10 * Math.ceil((Math.max(sorted.at(-1), state.holdPeak) + 3) / 10);
  const lowDb = Math.max(highDb - 160, 10 * Math.floor((sorted[sorted.length >> 3] - 6) / 10));
  const old = state.range;
  const stillFits = old && old.highDb >= highDb && old.highDb <= highDb + 10 && Math.abs(old.lowDb - lowDb) <= 10 && old.lowDb < sorted[sorted.length >> 3];
  if (!stillFits) state.range = { lowDb: Math.min(lowDb, highDb - 30), highDb };
}

function clearHold() {
  Object.assign(state, { hold: undefined, holdPeak: -Infinity });
}

function addToHold(row) {
  if (!currentViewport()) return;
  const levels = resample(row, currentViewport(), spectrum.width);
  if (state.hold?.length !== levels.length) state.hold = levels;
  levels.forEach((db, x) => {
    if (db > state.hold[x] || Number.isNaN(state.hold[x])) state.hold[x] = db;
    if (db > state.holdPeak) state.holdPeak = db;
  });
}

function addGap(lines) {
  for (; state.gapLines < Math.min(lines, MAX_GAP_LINES); state.gapLines++) state.rows.unshift(GAP);
}

function addRow(received) {
  if (String(received.band_hz) !== String(state.band)) {
    state.band = received.band_hz;
    if (!(state.zoom?.[0] >= state.band[0] && state.zoom[1] <= state.band[1])) state.zoom = undefined;
    clearHold();
  }
  addGap(Math.round((received.time_s - state.newest?.time) / state.rowSeconds) - 1);
  const levels = Float32Array.from(received.columns, (tenths) => (tenths ?? NaN) / 10);
  const row = { time: received.time_s, lowHz: received.low_hz, columnHz: received.column_hz, share: received.share };
  if (levels.some((db) => !Number.isNaN(db))) row.levels = levels;
  state.rows.unshift(row);
  state.rows.length = Math.min(state.rows.length, KEPT_ROWS);
  Object.assign(state, { newest: row, gapLines: 0, lastRowAtMs: performance.now() });
  fitRange(levels);
  addToHold(row);
}

function setZoom(lowHz, highHz) {
  if (!state.band) return;
  const whole = state.band[1] - state.band[0];
  const span = Math.max(highHz - lowHz, 16 * state.binHz);
  const low = Math.max(state.band[0], Math.min(state.band[1] - span, (lowHz + highHz - span) / 2));
  state.zoom = span < whole ? [low, low + span] : undefined;
  state.epoch++;
  clearHold();
  draw();
}

function zoomBy(factor, share = 0.5) {
  const [low, high] = state.zoom ?? state.band ?? [];
  const fixed = low + share * (high - low);
  setZoom(fixed - (fixed - low) * factor, fixed + (high - fixed) * factor);
}

const hzAt = (x, viewport) => viewport.lowHz + ((x + 0.5) / spectrum.width) * (viewport.highHz - viewport.lowHz);
const level = (db) => (Number.isFinite(db) ? `${db.toFixed(1)} ${state.unit}` : "no data");

function showReadouts(viewport, row) {
  let peak = "";
  if (row?.levels) {
    const at = row.levels.reduce((best, db, i) => (db > row.levels[best] ? i : best), 0);
    peak = `peak ${formatQuantity(row.lowHz + (at + 0.5) * row.columnHz, "Hz", row.columnHz / 2)}, ${level(row.levels[at])}`;
  }
  show("peak", peak);

  const { pointer } = state;
  if (!pointer || !viewport) return show("cursor", viewport ? "drag or scroll to zoom" : "");
  const hoveredRow = pointer.plot === waterfall ? waterfall.rowAt(state.rows, pointer.y) : row;
  const parts = [formatQuantity(hzAt(pointer.x, viewport), "Hz", (viewport.highHz - viewport.lowHz) / spectrum.width)];
  parts.push(level(hoveredRow && resample(hoveredRow, viewport, spectrum.width)[pointer.x]));
  if (pointer.plot === waterfall && hoveredRow?.time !== undefined) parts.push(formatTime(hoveredRow.time));
  if (pointer.plot === spectrum && state.hold) parts.push(`hold ${level(state.hold[pointer.x])}`);
  show("cursor", parts.join(", "));
}

function draw() {
  const viewport = currentViewport();
  const row = state.gapLines ? undefined : state.newest;
  const common = { viewport, unit: state.unit, pointer: state.pointer };
  spectrum.draw({
    ...common,
    levels: row?.levels && viewport && resample(row, viewport, spectrum.width),
    hold: element("hold").checked && state.hold?.length === spectrum.width && state.hold,
    notice: row?.levels ? "" : "no data",
  });
  const events = state.events.filter((event) => event.signal === state.signal);
  waterfall.draw({ ...common, rows: state.rows, events, rowSeconds: state.rowSeconds });
  showReadouts(viewport, row);
  element("zoom-all").disabled = element("zoom-out").disabled = !state.zoom;
}

function showEvents(events) {
  if (JSON.stringify(events) === JSON.stringify(state.events)) return;
  state.events = events;
  element("events").replaceChildren();
  for (const event of events) {
    const line = element("events").insertRow();
    const cells = [
      event.start_time.slice(11, 23),
      formatQuantity(event.centre_hz, "Hz", state.binHz),
      formatQuantity(event.bandwidth_hz, "Hz"),
      event.open ? "going on" : formatQuantity(event.duration_s, "s"),
      level(event.peak_db),
      event.snr_db === null ? "–" : `${event.snr_db.toFixed(1)} dB`,
      event.signal,
    ];
    for (const text of cells) line.insertCell().textContent = text;
    line.onpointerdown = () => setZoom(event.centre_hz - 5 * event.bandwidth_hz, event.centre_hz + 5 * event.bandwidth_hz);
  }
}

function showSignals(ids, chosen) {
  const menu = element("signal");
  if (String(ids) !== String([...menu.options].map((option) => option.value))) {
    menu.replaceChildren(...ids.map((id) => new Option(id, id)));
  }
  if (chosen !== state.signal) menu.value = state.signal = chosen;
  menu.disabled = ids.length < 2;
}

async function fetchRows() {
  const { epoch } = state;
  const [low_hz, high_hz] = state.zoom ?? [0, 0];
  const query = new URLSearchParams({ after: state.next, signal: state.signal ?? "", columns: 2 * spectrum.width, low_hz, high_hz });
  const response = await get(`spectrum?${query}`);
  if (epoch !== state.epoch) return;
  if (response.run !== state.run) {
    const isStale = state.next > 0;
    Object.assign(state, { run: response.run, next: 0 });
    clearHold();
    if (isStale) return;
  }
  if (response.unit) {
    Object.assign(state, { unit: UNITS[response.unit], rowSeconds: response.row_s, binHz: response.bin_width_hz });
    showSignals(response.signals, response.signal);
  }
  state.next = response.next;
  response.rows.forEach(addRow);
  showEvents(response.events);
}

async function pollRows() {
  if (!document.hidden) await fetchRows().catch(showDisconnected);
  const silence = (performance.now() - state.lastRowAtMs) / 1000 - state.rowSeconds;
  if (state.newest && silence > 1) addGap(Math.ceil(silence / state.rowSeconds));
  draw();
  setTimeout(pollRows, state.isDisconnected ? 1000 : 80);
}

function showDisconnected(error) {
  // Any error other than a failed request is a bug in this page, so report it to the console.
  if (!/fetch|network|load failed|time|abort|json/i.test(error)) reportError(error);
  state.isDisconnected = true;
  show("health", "no connection; trying again", "bad");
  for (const id of ["rate", "loss", "level"]) show(id, "–");
}

function showStatus(status) {
  const now = status.counters;
  const before = state.counters?.samples <= now.samples ? state.counters : now;
  Object.assign(state, { counters: now, isDisconnected: false });
  const missing = now.samples_missing - before.samples_missing;
  const drops = Object.entries(now.dropped).filter(([, count]) => count);
  const selected = status.signals.find((signal) => signal.id === state.signal);
  const clipped = selected?.clipped > 1e-3 ? `, ${(100 * selected.clipped).toFixed(1)}% clipped` : "";

  show("health", status.healthy ? "healthy" : status.problem, status.healthy ? "good" : "bad");
  show("input", status.format ? `${formatQuantity(status.sample_rate_hz, "S/s", status.sample_rate_hz / 1000)} ${status.format}` : "–");
  show("rate", formatQuantity(status.bits_per_s ?? 0, "bit/s"));
  show("loss", missing ? `${((100 * missing) / (missing + now.samples - before.samples)).toPrecision(2)}%` : "none", missing ? "bad" : "");
  show("dropped", drops.map(([cause, count]) => `${count} ${cause}`).join(", ") || "none");
  show("level", Number.isFinite(selected?.level_dbfs) ? `${selected.level_dbfs.toFixed(1)} dBFS${clipped}` : "–", clipped ? "bad" : "");
  show("source", [status.config.input.source].flat().join(", "));
  show("count", `${status.events} events (UTC)`);
  element("detections").hidden = !status.config.detect;
}

async function pollStatus() {
  if (!document.hidden) await get("status").then(showStatus).catch(showDisconnected);
  setTimeout(pollStatus, 1000);
}

for (const plot of [spectrum, waterfall]) {
  const { canvas } = plot;
  const move = (event, from) => {
    state.pointer = { ...plot.locate(event), plot, from };
    draw();
  };
  canvas.onpointermove = (event) => move(event, state.pointer?.from);
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    move(event, plot.locate(event).x);
  };
  canvas.onpointerup = (event) => {
    const ends = [state.pointer?.from, plot.locate(event).x];
    const viewport = currentViewport();
    if (viewport && Math.abs(ends[0] - ends[1]) > 5) setZoom(hzAt(Math.min(...ends), viewport), hzAt(Math.max(...ends), viewport));
    move(event);
  };
  canvas.onpointerleave = () => (state.pointer = undefined);
  canvas.ondblclick = () => element("zoom-all").click();
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    zoomBy(event.deltaY > 0 ? 1.25 : 0.8, plot.locate(event).x / plot.width);
  }, { passive: false });
}
element("zoom-in").onclick = () => zoomBy(0.5);
element("zoom-out").onclick = () => zoomBy(2);
element("zoom-all").onclick = () => setZoom(...state.band);
element("clear").onclick = clearHold;
element("signal").onchange = (event) => {
  Object.assign(state, { signal: Number(event.target.value), rows: [], newest: undefined, next: 0, epoch: state.epoch + 1 });
  clearHold();
};

clearHold();
pollRows();
pollStatus();
