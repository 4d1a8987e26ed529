// What the spectrum and the waterfall share: a canvas with margins and a frequency axis.

import { roundStep } from "./levels.js";

const LEFT = 60;
const RIGHT = 16;

export const COLOURS = {
  ground: "#0e1218", background: "#090c11", grid: "#1f2733", text: "#8e9aa9", hold: "#f0a83c", marker: "#f2f5f8",
  band: "#9be3b0", mask: "#ff5fa2", ignored: "#8e9aa938", missing: "#565d68", loss: "#ff7b72",
  signals: ["#5cc8ff", "#7ee787", "#d2a8ff", "#ffe066", "#ff9492", "#56d4bc", "#c9d1d9"],
};

export function ticks(low, high, most) {
  const step = roundStep((high - low) / Math.max(most, 2));
  const first = Math.ceil(low / step - 1e-9);
  const count = Math.min(Math.floor(high / step + 1e-9) - first + 1, 100) || 0;
  return { step, values: Array.from({ length: count }, (_, i) => (first + i) * step) };
}

export const decimalsOf = (step) => Math.max(0, Math.min(12, Math.ceil(-Math.log10(step) - 1e-9)));

export class Plot {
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

  hzAt(x, viewport) {
    return viewport.lowHz + ((x + 0.5) / this.width) * (viewport.highHz - viewport.lowHz);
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

  /** Shades the frequencies between two edges, and returns where they begin. */
  shade(colour, edges, viewport) {
    const [left, right] = edges.map((hz) => Math.max(-2, Math.min(this.width + 2, this.xOf(hz, viewport))));
    this.fill(colour, left, 0, Math.max(right - left, 1), this.height);
    return { left, right };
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
