// Asks the server for rows and status, keeps them, and answers the controls.
// Whatever the server sends goes into the page as text, never as markup.

import { Spectrum, Waterfall, clock, quantity, resample } from "./plots.js";

const KEPT_ROWS = 1000;
const LONGEST_GAP = 40; // lines that stand for a stretch with no rows
const UNITS = { "FS^2": "dBFS", mW: "dBm", "FS^2/Hz": "dBFS/Hz", "mW/Hz": "dBm/Hz" };
const GAP = Object.freeze({ share: 1 });

const element = (id) => document.getElementById(id);
const spectrum = new Spectrum(element("spectrum"));
const waterfall = new Waterfall(element("waterfall"));

const state = {
  rows: [], // newest first
  events: [],
  next: 0,
  epoch: 0, // changes with the question, so that an answer to the last one is ignored
  heardAt: 0,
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

function currentFrame() {
  const [lowHz, highHz] = state.zoom ?? state.band ?? [];
  return state.band && state.range && { lowHz, highHz, ...state.range };
}

// The scale moves in steps of 10 dB, and only when the levels no longer suit it.
function fitRange(levels) {
  const sorted = levels.filter((db) => !Number.isNaN(db)).sort();
  if (!sorted.length) return;
  const highDb = 10 * Math.ceil((Math.max(sorted.at(-1), state.holdPeak) + 3) / 10);
  const lowDb = Math.max(highDb - 160, 10 * Math.floor((sorted[sorted.length >> 3] - 6) / 10));
  const old = state.range;
  const suits = old && old.highDb >= highDb && old.highDb <= highDb + 10 && Math.abs(old.lowDb - lowDb) <= 10 && old.lowDb < sorted[sorted.length >> 3];
  if (!suits) state.range = { lowDb: Math.min(lowDb, highDb - 30), highDb };
}

function clearHold() {
  Object.assign(state, { hold: undefined, holdPeak: -Infinity });
}

function addToHold(row) {
  if (!currentFrame()) return;
  const levels = resample(row, currentFrame(), spectrum.width);
  if (state.hold?.length !== levels.length) state.hold = levels;
  levels.forEach((db, x) => {
    if (db > state.hold[x] || Number.isNaN(state.hold[x])) state.hold[x] = db;
    if (db > state.holdPeak) state.holdPeak = db;
  });
}

function addGap(lines) {
  for (; state.gapLines < Math.min(lines, LONGEST_GAP); state.gapLines++) state.rows.unshift(GAP);
}

function addRow(sent) {
  if (String(sent.band_hz) !== String(state.band)) {
    state.band = sent.band_hz;
    if (!(state.zoom?.[0] >= state.band[0] && state.zoom[1] <= state.band[1])) state.zoom = undefined;
    clearHold();
  }
  addGap(Math.round((sent.time_s - state.newest?.time) / state.rowSeconds) - 1);
  const levels = Float32Array.from(sent.columns, (tenths) => (tenths ?? NaN) / 10);
  const row = { time: sent.time_s, lowHz: sent.low_hz, columnHz: sent.column_hz, share: sent.share };
  if (levels.some((db) => !Number.isNaN(db))) row.levels = levels;
  state.rows.unshift(row);
  state.rows.length = Math.min(state.rows.length, KEPT_ROWS);
  Object.assign(state, { newest: row, gapLines: 0, heardAt: performance.now() });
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

const hzAt = (x, frame) => frame.lowHz + ((x + 0.5) / spectrum.width) * (frame.highHz - frame.lowHz);
const level = (db) => (Number.isFinite(db) ? `${db.toFixed(1)} ${state.unit}` : "no data");

function showReadouts(frame, row) {
  let peak = "";
  if (row?.levels) {
    const at = row.levels.reduce((best, db, i) => (db > row.levels[best] ? i : best), 0);
    peak = `peak ${quantity(row.lowHz + (at + 0.5) * row.columnHz, "Hz", row.columnHz / 2)}, ${level(row.levels[at])}`;
  }
  show("peak", peak);

  const { pointer } = state;
  if (!pointer || !frame) return show("cursor", frame ? "drag or scroll to zoom" : "");
  const under = pointer.plot === waterfall ? waterfall.rowAt(state.rows, pointer.y) : row;
  const parts = [quantity(hzAt(pointer.x, frame), "Hz", (frame.highHz - frame.lowHz) / spectrum.width)];
  parts.push(level(under && resample(under, frame, spectrum.width)[pointer.x]));
  if (pointer.plot === waterfall && under?.time !== undefined) parts.push(clock(under.time));
  if (pointer.plot === spectrum && state.hold) parts.push(`hold ${level(state.hold[pointer.x])}`);
  show("cursor", parts.join(", "));
}

function draw() {
  const frame = currentFrame();
  const row = state.gapLines ? undefined : state.newest;
  const common = { frame, unit: state.unit, pointer: state.pointer };
  spectrum.draw({
    ...common,
    levels: row?.levels && frame && resample(row, frame, spectrum.width),
    hold: element("hold").checked && state.hold?.length === spectrum.width && state.hold,
    notice: row?.levels ? "" : "no data",
  });
  const events = state.events.filter((event) => event.signal === state.signal);
  waterfall.draw({ ...common, rows: state.rows, events, rowSeconds: state.rowSeconds });
  showReadouts(frame, row);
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
      quantity(event.centre_hz, "Hz", state.binHz),
      quantity(event.bandwidth_hz, "Hz"),
      event.open ? "going on" : quantity(event.duration_s, "s"),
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

async function askForRows() {
  const { epoch } = state;
  const [low_hz, high_hz] = state.zoom ?? [0, 0];
  const query = new URLSearchParams({ after: state.next, signal: state.signal ?? "", columns: 2 * spectrum.width, low_hz, high_hz });
  const answer = await get(`spectrum?${query}`);
  if (epoch !== state.epoch) return;
  if (answer.run !== state.run) {
    const wasAhead = state.next > 0;
    Object.assign(state, { run: answer.run, next: 0 });
    clearHold();
    if (wasAhead) return;
  }
  if (answer.unit) {
    Object.assign(state, { unit: UNITS[answer.unit], rowSeconds: answer.row_s, binHz: answer.bin_width_hz });
    showSignals(answer.signals, answer.signal);
  }
  state.next = answer.next;
  answer.rows.forEach(addRow);
  showEvents(answer.events);
}

async function followRows() {
  if (!document.hidden) await askForRows().catch(showTrouble);
  const silence = (performance.now() - state.heardAt) / 1000 - state.rowSeconds;
  if (state.newest && silence > 1) addGap(Math.ceil(silence / state.rowSeconds));
  draw();
  setTimeout(followRows, state.isLost ? 1000 : 80);
}

function showTrouble(error) {
  // Anything but a failed request is a fault of this page, and belongs in the console.
  if (!/fetch|network|load failed|time|abort|json/i.test(error)) reportError(error);
  state.isLost = true;
  show("health", "no connection; trying again", "bad");
  for (const id of ["rate", "loss", "level"]) show(id, "–");
}

function showStatus(status) {
  const now = status.counters;
  const before = state.counters?.samples <= now.samples ? state.counters : now;
  Object.assign(state, { counters: now, isLost: false });
  const missing = now.samples_missing - before.samples_missing;
  const drops = Object.entries(now.dropped).filter(([, count]) => count);
  const own = status.signals.find((signal) => signal.id === state.signal);
  const clipped = own?.clipped > 1e-3 ? `, ${(100 * own.clipped).toFixed(1)}% clipped` : "";

  show("health", status.healthy ? "healthy" : status.problem, status.healthy ? "good" : "bad");
  show("input", status.format ? `${quantity(status.sample_rate_hz, "S/s", status.sample_rate_hz / 1000)} ${status.format}` : "–");
  show("rate", quantity(status.bits_per_s ?? 0, "bit/s"));
  show("loss", missing ? `${((100 * missing) / (missing + now.samples - before.samples)).toPrecision(2)}%` : "none", missing ? "bad" : "");
  show("dropped", drops.map(([cause, count]) => `${count} ${cause}`).join(", ") || "none");
  show("level", Number.isFinite(own?.level_dbfs) ? `${own.level_dbfs.toFixed(1)} dBFS${clipped}` : "–", clipped ? "bad" : "");
  show("source", [status.config.input.source].flat().join(", "));
  show("count", `${status.events} events (UTC)`);
  element("detections").hidden = !status.config.detect;
}

async function followStatus() {
  if (!document.hidden) await get("status").then(showStatus).catch(showTrouble);
  setTimeout(followStatus, 1000);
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
    const frame = currentFrame();
    if (frame && Math.abs(ends[0] - ends[1]) > 5) setZoom(hzAt(Math.min(...ends), frame), hzAt(Math.max(...ends), frame));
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
followRows();
followStatus();
