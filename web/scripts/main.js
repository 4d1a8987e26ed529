// Polls the daemon, and draws what has come.

import { ConnectionError, element, show } from "./client.js";
import { connectControls, fitZoom, showControls } from "./controls.js";
import { fetchEvents, listEvents } from "./events.js";
import { formatLevel, formatQuantity, formatTime, powerUnit } from "./format.js";
import { fitRange, measureRow } from "./levels.js";
import { describeMarker, levelAt, strongestColumn } from "./markers.js";
import { divide, hasReference, referenceSerial } from "./reference.js";
import { fetchRows, listLines, pausedAt, source } from "./rows.js";
import { Spectrum } from "./spectrum.js";
import { config, fetchStatus, showDisconnected } from "./status.js";
import { currentTraces, fetchTraces } from "./traces.js";
import { changeView, onViewChange, view } from "./view.js";
import { Waterfall } from "./waterfall.js";

const plots = { spectrum: new Spectrum(element("spectrum")), waterfall: new Waterfall(element("waterfall")) };
const scene = { traces: { means: [] }, lines: [] };
let fittedRange;
let isDrawPending = false;

const adjust = (row) => (view.divide ? divide(view.output, source.signal, row) : row);

/** A limit that the user has set pushes the other aside. */
function chooseRange({ traces, lines }) {
  // A ratio's noise is far smaller in the averaged trace than in the rows or the hold.
  const measures = view.divide ? traces.means.map(measureRow) : [...[...traces.means, traces.hold ?? {}].map(measureRow), ...lines.map((row) => row?.measures)];
  fittedRange = fitRange(fittedRange, measures, view.divide);
  const { lowDb: low = -100, highDb: high = 0 } = fittedRange ?? {};
  const lowDb = view.lowDb ?? (view.highDb <= low ? view.highDb - (high - low) : low);
  const highDb = view.highDb ?? high;
  return { lowDb, highDb: highDb > lowDb ? highDb : lowDb + high - low };
}

function updateScene() {
  Object.assign(scene, { traces: currentTraces(), lines: listLines(plots.waterfall.lineCount), unit: view.divide ? "dB" : source.unit });
  const bands = scene.traces.means.map((mean) => mean.band);
  if (bands.length) {
    scene.band = [Math.min(...bands.map((band) => band[0])), Math.max(...bands.map((band) => band[1]))];
    // While it moves to another time, the traces may still be of another tuning.
    if (view.zoom && (view.time === undefined || scene.traces.number === pausedAt())) changeView({ zoom: fitZoom(view.zoom, scene.band) });
  }
  const [lowHz, highHz] = view.zoom ?? scene.band ?? [];
  scene.viewport = scene.band && { lowHz, highHz, ...chooseRange(scene) };
}

function describeCursor({ pointer, viewport, traces, lines, unit }) {
  if (!pointer || !viewport) return "";
  const hz = pointer.plot.hzAt(pointer.x, viewport);
  const row = pointer.plot === plots.waterfall ? adjust(plots.waterfall.lineAt(lines, pointer.y)) : traces.means[0];
  const parts = [formatQuantity(hz, "Hz", (viewport.highHz - viewport.lowHz) / pointer.plot.width), formatLevel(levelAt(row, hz), unit)];
  if (pointer.plot === plots.waterfall && row?.time !== undefined) parts.push(formatTime(row.time));
  if (pointer.plot === plots.spectrum && traces.hold) parts.push(`hold ${formatLevel(levelAt(traces.hold, hz), unit)}`);
  return parts.join(", ");
}

function showReadouts({ traces, unit }) {
  const [trace] = traces.means;
  const column = trace?.levels && strongestColumn(trace);
  show("peak", trace?.levels ? `peak ${formatQuantity(trace.peakHz[column], "Hz", source.binHz / 2)}, ${formatLevel(trace.levels[column], unit)}` : "");
  show("marker", describeMarker(trace, unit, source.binHz));
  const width = traces.occupiedHz ? `, 99% in ${formatQuantity(traces.occupiedHz, "Hz")}` : "";
  show("band", view.band ? `band power ${formatLevel(traces.powerDb, powerUnit(source.unit), 2)}${width}` : "");
  show("cursor", describeCursor(scene));
  const averaged = traces.averaged > 1 ? `, ${traces.averaged} rows` : "";
  show("time", trace?.time === undefined ? "" : `${formatTime(trace.time)} UTC${averaged}`);
}

function describeLack({ traces }) {
  if (source.notice || traces.means[0]?.levels) return source.notice;
  return view.divide && !hasReference(view.output, source.signal) ? "no reference is stored for this signal" : "no data";
}

function draw() {
  updateScene();
  isDrawPending = false;
  showControls();
  showReadouts(scene);
  const isOfLevels = ["power", "complex", "max"].includes(source.product);
  plots.spectrum.draw({ ...scene, view, detect: isOfLevels && config?.detect, notice: describeLack(scene), unit: isOfLevels || !source.product ? scene.unit : source.product });
  const events = listEvents().filter((event) => event.signal === source.signal);
  const style = { adjust, key: [view.divide, referenceSerial].join() };
  plots.waterfall.draw({ ...scene, style, events, rowSeconds: source.rowSeconds, pausedAt: pausedAt() });
}

function redraw() {
  if (!isDrawPending) requestAnimationFrame(draw);
  isDrawPending = true;
}

/** Calls `fetchSome` again and again, at once if it returns true. */
async function poll(fetchSome, periodMs) {
  let waitMs = periodMs;
  try {
    if (!document.hidden && (await fetchSome())) waitMs = 0;
  } catch (error) {
    if (error instanceof ConnectionError) showDisconnected();
    else reportError(error);
    waitMs = 1000;
  }
  redraw();
  setTimeout(poll, waitMs, fetchSome, periodMs);
}

async function fetchLevels() {
  const columns = Math.min(2 * plots.spectrum.width, 4096);
  const wantsMore = await fetchRows(columns, plots.waterfall.lineCount);
  await fetchTraces(columns);
  return wantsMore;
}

onViewChange((names) => {
  if (names.includes("divide") || names.includes("output")) fittedRange = undefined;
  redraw();
});
connectControls(scene, plots, redraw);
poll(fetchLevels, 80);
poll(fetchStatus, 1000);
poll(async () => config?.detect && source.binHz && (await fetchEvents()), 300);
