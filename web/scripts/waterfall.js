// Draws the waterfall, with its times, losses and events.

import { formatTime } from "./format.js";
import { resample, roundStep } from "./levels.js";
import { COLOURS, Plot } from "./plot.js";

const LINE_HEIGHT = 2;

const PALETTE = (() => {
  const stops = [[8, 10, 32], [38, 36, 110], [36, 110, 170], [50, 185, 150], [235, 220, 70], [255, 250, 235]];
  const bytes = new Uint8Array(4 * 256).fill(255);
  for (let i = 0; i < 256; i++) {
    const at = (i / 256) * (stops.length - 1);
    const [from, to] = stops.slice(Math.floor(at));
    from.forEach((value, part) => (bytes[4 * i + part] = value + (to[part] - value) * (at % 1)));
  }
  return new Uint32Array(bytes.buffer);
})();

export class Waterfall extends Plot {
  constructor(canvas) {
    super(canvas, 2, 22);
    this.offscreen = document.createElement("canvas");
    this.colours = new WeakMap();
  }

  get lineCount() {
    return Math.floor(this.height / LINE_HEIGHT);
  }

  lineAt(lines, y) {
    return lines[Math.floor(y / LINE_HEIGHT)];
  }

  /** `adjust` gives a row as it is to be shown, and `key` changes whenever that does. */
  colour(row, viewport, { adjust, key }) {
    if (this.colours.get(row)?.key !== key) {
      const scale = 255 / (viewport.highDb - viewport.lowDb);
      const pixels = Uint32Array.from(resample(adjust(row), viewport, this.width), (db) =>
        Number.isNaN(db) ? 0 : PALETTE[Math.max(0, Math.min(255, Math.round(scale * (db - viewport.lowDb))))]);
      this.colours.set(row, { key, pixels });
    }
    return this.colours.get(row).pixels;
  }

  /** Draws the rows over a grey background, which shows wherever a row has no level. */
  drawRows(lines, viewport, { adjust, key }) {
    const image = new ImageData(this.width, lines.length);
    const pixels = new Uint32Array(image.data.buffer);
    const style = { adjust, key: [key, this.width, ...Object.values(viewport)].join() };
    lines.forEach((row, y) => {
      if (row) this.fill(COLOURS.missing, 0, y * LINE_HEIGHT, this.width, LINE_HEIGHT);
      if (row?.levels) pixels.set(this.colour(row, viewport, style), y * image.width);
    });
    Object.assign(this.offscreen, { width: image.width, height: image.height });
    this.offscreen.getContext("2d").putImageData(image, 0, 0);
    this.ctx.imageSmoothingEnabled = false;
    this.ctx.drawImage(this.offscreen, 0, 0, this.width, lines.length * LINE_HEIGHT);
  }

  drawTimes(lines, rowSeconds) {
    const least = 20 * rowSeconds;
    const step = least < 10 ? roundStep(least) : ([15, 30, 60, 120, 300, 600, 1800].find((s) => s >= least) ?? 3600);
    let lastY = -Infinity;
    lines.forEach((row, y) => {
      const mark = Math.floor((row?.time + row?.seconds) / step);
      const older = lines[y + 1];
      if (Number.isNaN(mark) || mark === Math.floor((older?.time + older?.seconds) / step) || y < 2 || y - lastY < 10) return;
      const time = formatTime(older?.time === undefined ? row.time : mark * step + 1e-4);
      this.text(step < 1 ? time.slice(3, 11) : time.slice(0, 8), -5, y * LINE_HEIGHT, "right");
      lastY = y;
    });
  }

  drawMargins(lines, viewport, unit) {
    lines.forEach((row, y) => {
      if (row?.share < 1) this.fill(COLOURS.loss, this.width + 2, y * LINE_HEIGHT, 1 + 9 * (1 - row.share), LINE_HEIGHT);
    });
    const y = this.height + 11;
    this.text("UTC", -7, y, "right");
    this.fill(COLOURS.missing, 0, y - 4, 12, 8);
    this.text("no data", 16, y, "left");
    this.fill(COLOURS.loss, 68, y - 4, 4, 8);
    this.text("loss", 76, y, "left");
    const bytes = new Uint8Array(PALETTE.buffer);
    const left = this.width - 128;
    for (let i = 0; i < 64; i++) this.fill(`rgb(${bytes.slice(16 * i, 16 * i + 3)})`, left + i, y - 4, 1.5, 8);
    this.text(Number(viewport.lowDb.toFixed(2)), left - 4, y, "right");
    this.text(`${Number(viewport.highDb.toFixed(2))} ${unit}`, left + 69, y, "left");
  }

  /** A box is as wide as most of the event's power, since its clicks may fill the band. */
  drawEventBoxes(lines, viewport, events) {
    Object.assign(this.ctx, { strokeStyle: "#ffffff90", lineWidth: 1 });
    const times = lines.map((row) => row?.time).filter(Number.isFinite);
    const [oldest, newest] = [Math.min(...times), Math.max(...times)];
    for (const event of events) {
      const start = event.time_ns / 1e9;
      if (start + event.duration_s < oldest || start > newest + lines.find((row) => row?.seconds)?.seconds) continue;
      const isInside = (row) => row?.time + row?.seconds > start + 1e-6 && row.time < start + event.duration_s - 1e-6;
      const [first, last] = [lines.findIndex(isInside), lines.findLastIndex(isInside)];
      const edges = [-1, 1].map((side) => event.centre_hz + (side * event.bandwidth_hz) / 2);
      const reach = event.occupied_hz ?? 0;
      const [left, right] = [Math.max(edges[0], event.peak_hz - reach), Math.min(edges[1], event.peak_hz + reach)].map((hz) => Math.round(this.xOf(hz, viewport)));
      const margin = last - first < 3 ? 2.5 : -0.5;
      if (first >= 0) this.ctx.strokeRect(left - 4.5, first * LINE_HEIGHT - margin, right - left + 9, (last - first + 1) * LINE_HEIGHT + 2 * margin);
    }
  }

  /** Points at the row that the spectrum shows. */
  drawPlace(lines, number) {
    const y = lines.findIndex((row) => number !== undefined && row?.number === number) * LINE_HEIGHT + 1;
    if (y < 0) return;
    this.ctx.beginPath();
    for (const [across, down] of [[0, 0], [9, -5], [9, 5]]) this.ctx.lineTo(this.width + 2 + across, y + down);
    this.ctx.fillStyle = COLOURS.marker;
    this.ctx.fill();
  }

  draw({ viewport, unit, lines, style, events, rowSeconds, pausedAt, pointer }) {
    this.begin();
    if (!viewport || !lines.length) return;
    this.drawTimes(lines, rowSeconds);
    this.drawMargins(lines, viewport, unit);
    this.drawPlace(lines, pausedAt);
    this.clip();
    this.drawRows(lines, viewport, style);
    this.drawEventBoxes(lines, viewport, events);
    this.pointer(pointer);
  }
}
