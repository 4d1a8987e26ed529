// Draws the spectrum: its traces, markers, and the detector's mask and ignored bands.

import { levelAt } from "./markers.js";
import { COLOURS, Plot, decimalsOf, ticks } from "./plot.js";

export class Spectrum extends Plot {
  constructor(canvas) {
    super(canvas, 20, 24);
  }

  yOf(db, viewport) {
    const share = (viewport.highDb - db) / (viewport.highDb - viewport.lowDb);
    return Math.max(-10, Math.min(10, share)) * this.height;
  }

  axes(viewport, unit) {
    const levels = ticks(viewport.lowDb, viewport.highDb, this.height / 24);
    for (const db of levels.values) {
      this.fill(COLOURS.grid, 0, Math.round(this.yOf(db, viewport)), this.width, 1);
      this.text(db.toFixed(decimalsOf(levels.step)), -7, this.yOf(db, viewport), "right");
    }
    this.text(unit, -7, -13, "right");
    const [scale, name] = Math.max(-viewport.lowHz, viewport.highHz) < 1e6 ? [1e3, "kHz"] : [1e6, "MHz"];
    const { step, values } = ticks(viewport.lowHz, viewport.highHz, this.width / 70);
    for (const hz of values) {
      const x = this.xOf(hz, viewport);
      this.fill(COLOURS.grid, Math.round(x), 0, 1, this.height + 4);
      if (x > 26 && x < this.width - 14) this.text((hz / scale).toFixed(decimalsOf(step / scale)), x, this.height + 13, "center");
    }
    this.text(name, -7, this.height + 13, "right");
  }

  /** Joins points of [frequency, level]. A level that is NaN breaks the line. */
  line(points, viewport, colour, dashes = []) {
    const { ctx } = this;
    ctx.beginPath();
    points.forEach(([hz, db], i) => {
      if (!Number.isNaN(db)) ctx[Number.isNaN(points[i - 1]?.[1] ?? NaN) ? "moveTo" : "lineTo"](this.xOf(hz, viewport), this.yOf(db, viewport));
    });
    Object.assign(ctx, { strokeStyle: colour, lineWidth: dashes.length ? 2 : 1.2, lineJoin: "round" });
    ctx.setLineDash(dashes);
    ctx.stroke();
    ctx.setLineDash([]);
  }

  trace(row, viewport, colour, isFilled) {
    if (!row?.levels) return;
    const points = Array.from(row.levels, (db, i) => [row.lowHz + (i + 0.5) * row.columnHz, db]);
    this.line(points, viewport, colour);
    if (!isFilled) return;
    for (const [hz] of [points.at(-1), points[0]]) this.ctx.lineTo(this.xOf(hz, viewport), this.height);
    this.ctx.fillStyle = `${colour}1c`;
    this.ctx.fill();
  }

  limits({ mask, threshold_db: level, ignore = [] }, viewport, showsLevels) {
    for (const band of ignore) {
      const { left, right } = this.shade(COLOURS.ignored, band, viewport);
      if (right - left > 50) this.text("ignored", (left + right) / 2, 9, "center");
    }
    const points = mask ?? (level === undefined ? [] : [viewport.lowHz, viewport.highHz].map((hz) => [hz, level]));
    if (showsLevels) this.line(points, viewport, COLOURS.mask, [6, 3]);
  }

  marker(hz, trace, viewport, isOrigin) {
    if (hz === undefined) return;
    const x = this.xOf(hz, viewport);
    const y = Math.max(11, Math.min(this.height, this.yOf(levelAt(trace, hz) ?? -Infinity, viewport) - 2));
    const { ctx } = this;
    ctx.beginPath();
    for (const [across, up] of [[0, 0], [-5, 9], [5, 9], [0, 0]]) ctx.lineTo(x + across, y - up);
    ctx.fillStyle = ctx.strokeStyle = COLOURS.marker;
    ctx[isOrigin ? "stroke" : "fill"]();
  }

  draw({ viewport, unit, traces, detect, view, notice, pointer }) {
    this.begin();
    if (viewport) {
      this.axes(viewport, unit);
      this.clip();
      if (view.band) this.shade(`${COLOURS.band}26`, view.band, viewport);
      this.trace(traces.hold, viewport, COLOURS.hold);
      for (const [i, mean] of [...traces.means.entries()].reverse()) this.trace(mean, viewport, COLOURS.signals[i], i === 0);
      if (detect) this.limits(detect, viewport, !view.divide);
      this.marker(view.origin, traces.means[0], viewport, true);
      this.marker(view.marker, traces.means[0], viewport, false);
      this.pointer(pointer);
    }
    this.ctx.font = "16px system-ui, sans-serif";
    if (notice) this.text(notice, this.width / 2, this.height / 3, "center", COLOURS.loss);
  }
}
