// Draws the spectrum and the waterfall. It knows nothing of the server.
//
// A row is {time, lowHz, columnHz, levels, share}. `share` is the fraction of the row's FFT frames
// that arrived, and a missing row has no `levels`.
// A viewport is {lowHz, highHz, lowDb, highDb}: the ranges of the axes.

const LEFT = 60;
const RIGHT = 16;
const LINE_HEIGHT = 2;
const COLOURS = {
  background: "#090c11", grid: "#1f2733", text: "#8e9aa9", trace: "#5cc8ff", traceFill: "#5cc8ff22",
  hold: "#f0a83c", eventBox: "#ffffff", missing: "#565d68", loss: "#ff7b72",
};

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

/** Formats a value with an SI prefix and digits down to `resolution`; by default 3 significant digits. */
export function formatQuantity(value, unit, resolution = Math.abs(value) / 100) {
  const power = Math.max(-3, Math.min(4, Math.floor(Math.log10(Math.abs(value) || 1) / 3)));
  const decimals = Math.ceil(-Math.log10((resolution || 1) / 1000 ** power) - 1e-9);
  const digits = (value / 1000 ** power).toFixed(Math.max(0, Math.min(9, decimals)));
  return `${digits} ${["n", "µ", "m", "", "k", "M", "G", "T"][power + 3]}${unit}`;
}

export const formatTime = (seconds) => new Date(seconds * 1000).toISOString().slice(11, 23);

/** Returns a level for each of `width` pixels: the maximum of the columns that the pixel covers, or NaN. */
export function resample(row, viewport, width) {
  const pixels = new Float32Array(width).fill(NaN);
  const step = (viewport.highHz - viewport.lowHz) / width / row.columnHz;
  const start = (viewport.lowHz - row.lowHz) / row.columnHz;
  for (let x = 0; x < width && row.levels; x++) {
    const end = Math.min(Math.ceil(start + (x + 1) * step - 1e-6), row.levels.length);
    for (let i = Math.max(Math.floor(start + x * step + 1e-6), 0); i < end; i++) {
      if (!(pixels[x] >= row.levels[i])) pixels[x] = row.levels[i];
    }
  }
  return pixels;
}

function ticks(low, high, most) {
  const least = (high - low) / Math.max(most, 2);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(least))).find((s) => s >= least);
  const first = Math.ceil(low / step);
  return { step, values: Array.from({ length: Math.floor(high / step) - first + 1 }, (_, i) => (first + i) * step) };
}

class Plot {
  constructor(canvas, top, bottom) {
    Object.assign(this, { canvas, top, bottom, ctx: canvas.getContext("2d") });
  }

  get width() {
    return Math.max(1, this.canvas.clientWidth - LEFT - RIGHT);
  }

  get height() {
    return Math.max(1, this.canvas.clientHeight - this.top - this.bottom);
  }

  /** Returns a pointer event's position in the plotting area, in pixels. */
  locate(event) {
    const box = this.canvas.getBoundingClientRect();
    const x = Math.floor(event.clientX - box.left - LEFT);
    return { x: Math.max(0, Math.min(this.width - 1, x)), y: event.clientY - box.top - this.top };
  }

  xOf(hz, viewport) {
    return ((hz - viewport.lowHz) / (viewport.highHz - viewport.lowHz)) * this.width;
  }

  begin() {
    const { canvas, ctx } = this;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    ctx.scale(devicePixelRatio, devicePixelRatio);
    ctx.translate(LEFT, this.top);
    ctx.font = "11px system-ui, sans-serif";
    ctx.textBaseline = "middle";
    this.fill(COLOURS.background, 0, 0, this.width, this.height);
  }

  clip() {
    this.ctx.beginPath();
    this.ctx.rect(0, 0, this.width, this.height);
    this.ctx.clip();
  }

  fill(colour, ...box) {
    this.ctx.fillStyle = colour;
    this.ctx.fillRect(...box);
  }

  text(label, x, y, align, colour = COLOURS.text) {
    Object.assign(this.ctx, { fillStyle: colour, textAlign: align });
    this.ctx.fillText(label, x, y);
  }

  /** Draws the cursor, and the frequency range being selected by a drag. */
  pointer(pointer) {
    if (!pointer) return;
    this.fill("#ffffff66", pointer.x, 0, 1, this.height);
    if (pointer.from !== undefined) this.fill("#ffffff22", pointer.from, 0, pointer.x - pointer.from, this.height);
  }
}

export class Spectrum extends Plot {
  constructor(canvas) {
    super(canvas, 20, 24);
  }

  axes(viewport, unit, yOf) {
    for (const db of ticks(viewport.lowDb, viewport.highDb, this.height / 30).values) {
      this.fill(COLOURS.grid, 0, Math.round(yOf(db)), this.width, 1);
      this.text(db, -7, yOf(db), "right");
    }
    this.text(unit, -7, -13, "right");
    const [scale, name] = Math.max(-viewport.lowHz, viewport.highHz) < 1e6 ? [1e3, "kHz"] : [1e6, "MHz"];
    const { step, values } = ticks(viewport.lowHz, viewport.highHz, this.width / 58);
    const decimals = Math.max(0, Math.ceil(-Math.log10(step / scale) - 1e-9));
    for (const hz of values) {
      const x = this.xOf(hz, viewport);
      this.fill(COLOURS.grid, Math.round(x), 0, 1, this.height + 4);
      if (x > 22 && x < this.width - 14) this.text((hz / scale).toFixed(decimals), x, this.height + 13, "center");
    }
    this.text(name, -7, this.height + 13, "right");
  }

  trace(levels, yOf, colour, fillColour) {
    const { ctx } = this;
    ctx.beginPath();
    levels.forEach((db, x) => {
      if (!Number.isNaN(db)) ctx[Number.isNaN(levels[x - 1] ?? NaN) ? "moveTo" : "lineTo"](x + 0.5, yOf(db));
      if (!Number.isNaN(db) && fillColour) this.fill(fillColour, x, yOf(db), 1, this.height);
    });
    Object.assign(ctx, { strokeStyle: colour, lineWidth: 1.2, lineJoin: "round" });
    ctx.stroke();
  }

  draw({ viewport, unit, levels, hold, notice, pointer }) {
    this.begin();
    if (viewport) {
      const yOf = (db) => ((viewport.highDb - db) / (viewport.highDb - viewport.lowDb)) * this.height;
      this.axes(viewport, unit, yOf);
      this.clip();
      if (hold) this.trace(hold, yOf, COLOURS.hold);
      if (levels) this.trace(levels, yOf, COLOURS.trace, COLOURS.traceFill);
      this.pointer(pointer);
    }
    this.ctx.font = "16px system-ui, sans-serif";
    if (notice) this.text(notice, this.width / 2, this.height / 3, "center", COLOURS.loss);
  }
}

export class Waterfall extends Plot {
  constructor(canvas) {
    super(canvas, 2, 22);
    this.offscreen = document.createElement("canvas");
    this.lines = new WeakMap();
  }

  rowAt(rows, y) {
    return rows[Math.floor(y / LINE_HEIGHT)];
  }

  colours(row, viewport) {
    const key = [this.width, ...Object.values(viewport)].join();
    if (this.lines.get(row)?.key !== key) {
      const low = viewport.lowDb + 5;
      const pixels = Uint32Array.from(resample(row, viewport, this.width), (db) =>
        Number.isNaN(db) ? 0 : PALETTE[Math.max(0, Math.min(255, Math.round((255 * (db - low)) / (viewport.highDb - 5 - low))))]);
      this.lines.set(row, { key, pixels });
    }
    return this.lines.get(row).pixels;
  }

  /** Draws the rows over a grey background, which shows wherever a row has no level. */
  drawRows(rows, viewport) {
    const image = new ImageData(this.width, rows.length);
    const pixels = new Uint32Array(image.data.buffer);
    rows.forEach((row, y) => pixels.set(this.colours(row, viewport), y * this.width));
    Object.assign(this.offscreen, { width: image.width, height: image.height });
    this.offscreen.getContext("2d").putImageData(image, 0, 0);
    this.fill(COLOURS.missing, 0, 0, this.width, rows.length * LINE_HEIGHT);
    this.ctx.imageSmoothingEnabled = false;
    this.ctx.drawImage(this.offscreen, 0, 0, this.width, rows.length * LINE_HEIGHT);
  }

  drawMargins(rows, viewport, unit) {
    rows.forEach((row, y) => {
      if (row.share < 1) this.fill(COLOURS.loss, this.width + 2, y * LINE_HEIGHT, 1 + 9 * (1 - row.share), LINE_HEIGHT);
    });
    let lastY = -Infinity;
    rows.forEach((row, y) => {
      const isNewSecond = row.time !== undefined && Math.floor(row.time / 2) > Math.floor(rows[y + 1]?.time / 2);
      if (!isNewSecond || y < 3 || y - lastY < 12) return;
      this.text(formatTime(row.time).slice(0, 8), -5, y * LINE_HEIGHT, "right");
      lastY = y;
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
    this.text(viewport.lowDb + 5, left - 4, y, "right");
    this.text(`${viewport.highDb - 5} ${unit}`, left + 69, y, "left");
  }

  drawEventBoxes(rows, viewport, events, rowSeconds) {
    Object.assign(this.ctx, { strokeStyle: COLOURS.eventBox, lineWidth: 1 });
    for (const event of events) {
      const start = event.time_ns / 1e9;
      const isInside = (row) => row.time + rowSeconds > start && row.time < start + event.duration_s;
      const [first, last] = [rows.findIndex(isInside), rows.findLastIndex(isInside)];
      const [left, right] = [-1, 1].map((side) => Math.round(this.xOf(event.centre_hz + (side * event.bandwidth_hz) / 2, viewport)) + 3.5 * side);
      if (first >= 0) this.ctx.strokeRect(left, first * LINE_HEIGHT - 2.5, right - left, (last - first + 1) * LINE_HEIGHT + 5);
    }
  }

  draw({ viewport, unit, rows, events, rowSeconds, pointer }) {
    this.begin();
    const shown = rows.slice(0, Math.floor(this.height / LINE_HEIGHT));
    if (!viewport || !shown.length) return;
    this.drawMargins(shown, viewport, unit);
    this.clip();
    this.drawRows(shown, viewport);
    this.drawEventBoxes(shown, viewport, events, rowSeconds);
    this.pointer(pointer);
  }
}
