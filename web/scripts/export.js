// Saves what is on the screen.

import { element } from "./client.js";
import { COLOURS } from "./plot.js";
import { fetchFullTraces } from "./traces.js";

function download(blob, time, suffix) {
  const stamp = new Date((time ?? Date.now() / 1000) * 1000).toISOString().slice(0, 19).replace(/[-:]/g, "").replace("T", "-");
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: `wirefft-${stamp}.${suffix}` });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** The picture has both plots under a line with the time and the readouts. */
export function savePng(time) {
  const [spectrum, waterfall] = [element("spectrum"), element("waterfall")];
  const top = 28 * devicePixelRatio;
  const canvas = Object.assign(document.createElement("canvas"), { width: spectrum.width, height: top + spectrum.height + waterfall.height });
  const ctx = canvas.getContext("2d");
  ctx.fillStyle = COLOURS.ground;
  ctx.fillRect(0, 0, canvas.width, canvas.height);
  ctx.drawImage(spectrum, 0, top);
  ctx.drawImage(waterfall, 0, top + spectrum.height);
  const date = time === undefined ? "" : new Date(time * 1000).toISOString();
  const title = [date, ...["peak", "marker", "band"].map((id) => element(id).textContent)].filter(Boolean).join("     ");
  Object.assign(ctx, { fillStyle: COLOURS.marker, font: `${13 * devicePixelRatio}px system-ui, sans-serif` });
  ctx.fillText(title, top / 2, top * 0.7, canvas.width - top);
  canvas.toBlob((blob) => download(blob, time, "png"));
}

/** Each trace has a column of frequencies and one of levels, since signals may be tuned apart. */
export async function saveCsv(unit) {
  const traces = await fetchFullTraces();
  if (!traces) return;
  const centre = (row, i) => row.lowHz + (i + 0.5) * row.columnHz;
  const level = (row, i) => (Number.isFinite(row?.levels?.[i]) ? row.levels[i].toFixed(2) : "");
  const columns = traces.means.flatMap((mean, index) => [
    [index ? `signal ${mean.signal} frequency (Hz)` : "frequency (Hz)", (i) => (i < mean.peakHz.length ? Number(centre(mean, i).toFixed(6)) : "")],
    [`signal ${mean.signal} mean (${unit})`, (i) => level(mean, i)],
    ...(index || !traces.hold ? [] : [[`signal ${mean.signal} max hold (${unit})`, (i) => level(traces.hold, i)]]),
  ]);
  const length = Math.max(...traces.means.map((mean) => mean.peakHz.length));
  const lines = [columns.map(([name]) => name), ...Array.from({ length }, (_, i) => columns.map(([, value]) => value(i)))];
  download(new Blob([lines.map((cells) => `${cells.join()}\r\n`).join("")], { type: "text/csv" }), traces.means[0].time, "csv");
}
