// The buttons, menus, keys and pointer. They change the view, and are then set from it.

import { element } from "./client.js";
import { saveCsv, savePng } from "./export.js";
import { markNear, markNextPeak, markPeak, moveMarker, toggleDelta } from "./markers.js";
import { COLOURS } from "./plot.js";
import { hasReference } from "./reference.js";
import { goTo, pausedAt, scrollBy, source } from "./rows.js";
import { clearHold, shownSignals, storeReferences } from "./traces.js";
import { changeView, view } from "./view.js";

const OUTPUT_LABELS = { "": "live", "slow:": "live, 1 s rows", "detect:": "the detector's" };

const numberIn = (id, scale = 1) => (element(id).value === "" ? undefined : element(id).valueAsNumber * scale);

/** Keeps a zoom within the band, and wide enough to show some bins. Returns undefined for the whole band. */
export function fitZoom([lowHz, highHz], band) {
  const span = Math.max(highHz - lowHz, 16 * source.binHz);
  const low = Math.max(band[0], Math.min(band[1] - span, (lowHz + highHz - span) / 2));
  if (span >= band[1] - band[0] || highHz <= band[0] || lowHz >= band[1]) return undefined;
  return Math.abs(low - lowHz) + Math.abs(low + span - highHz) < source.binHz / 100 ? [lowHz, highHz] : [low, low + span];
}

/** `scene` is what was last drawn, and `redraw` draws it again. */
export function connectControls(scene, plots, redraw) {
  const trace = () => scene.traces.means[0];
  const setZoom = (ends) => scene.band && changeView({ zoom: fitZoom(ends, scene.band) });
  const ends = () => view.zoom ?? scene.band ?? [];
  const shareOfMarker = () => [(view.marker - ends()[0]) / (ends()[1] - ends()[0]), 0.5].find((share) => share > 0 && share < 1);

  function zoomBy(factor, share = shareOfMarker()) {
    const [low, high] = ends();
    const fixed = low + share * (high - low);
    setZoom([fixed - (fixed - low) * factor, fixed + (high - fixed) * factor]);
  }

  const pan = (share) => setZoom(ends().map((hz) => hz + share * (ends()[1] - ends()[0])));
  const actions = {
    "zoom-in": () => zoomBy(0.5),
    "zoom-out": () => zoomBy(2),
    "zoom-all": () => changeView({ zoom: undefined }),
    "to-peak": () => markPeak(trace()),
    "to-next": () => markNextPeak(trace(), scene.viewport),
    delta: () => toggleDelta(trace()),
    unmark: () => changeView({ marker: undefined, origin: undefined, band: undefined }),
    clear: clearHold,
    more: () => (element("more").ariaExpanded = element("more").ariaExpanded !== "true"),
    store: storeReferences,
    png: () => savePng(trace()?.time),
    csv: () => saveCsv(scene.unit),
    pause: () => (view.time === undefined ? scrollBy(0) : changeView({ time: undefined })),
  };
  for (const [id, action] of Object.entries(actions)) element(id).onclick = action;

  function setBand() {
    const band = [numberIn("band-low", 1e6), numberIn("band-high", 1e6)];
    if (band[0] < band[1] || band.every((hz) => hz === undefined)) changeView({ band: band[0] < band[1] ? band : undefined });
  }

  const changes = {
    output: ({ value }) => changeView({ output: value }),
    signal: ({ value }) => changeView({ signal: Number(value) }),
    overlay: ({ value }) => changeView({ overlay: [...shownSignals().slice(1), Number(value)] }),
    hold: ({ checked }) => changeView({ hold: checked }),
    divide: ({ checked }) => changeView({ divide: checked }),
    "low-db": () => changeView({ lowDb: numberIn("low-db") }),
    "high-db": () => changeView({ highDb: numberIn("high-db") }),
    average: ({ value }) => changeView({ average: Number(value) }),
    product: ({ value }) => changeView({ product: value }),
    drag: ({ value }) => changeView({ drag: value }),
    "band-low": setBand,
    "band-high": setBand,
  };
  for (const [id, change] of Object.entries(changes)) element(id).onchange = ({ target }) => change(target);
  element("scroll").oninput = ({ target }) => goTo(target.valueAsNumber);

  const page = () => plots.waterfall.lineCount >> 1;
  const keys = {
    ArrowLeft: ({ shiftKey }) => (shiftKey ? pan(-0.1) : moveMarker(trace(), -1)),
    ArrowRight: ({ shiftKey }) => (shiftKey ? pan(0.1) : moveMarker(trace(), 1)),
    ArrowUp: () => scrollBy(1),
    ArrowDown: () => scrollBy(-1),
    PageUp: () => scrollBy(page()),
    PageDown: () => scrollBy(-page()),
  };
  for (const button of document.querySelectorAll("[aria-keyshortcuts]")) {
    keys[button.ariaKeyShortcuts.replace("Space", " ")] = actions[button.id];
    button.title = `key: ${button.ariaKeyShortcuts}`;
  }
  addEventListener("keydown", (event) => {
    const isForTarget = event.target.matches("input, select") || (event.key === " " && event.target.matches("button"));
    if (isForTarget || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(keys, event.key)) return;
    event.preventDefault();
    keys[event.key](event);
  });

  function finishDrag(plot, event) {
    const { x, y } = plot.locate(event);
    const from = scene.pointer?.from;
    if (!scene.viewport || from === undefined) return;
    const edges = [Math.min(from, x), Math.max(from, x)].map((end) => plot.hzAt(end, scene.viewport));
    const row = plot === plots.waterfall && plot.lineAt(scene.lines, y);
    if (Math.abs(from - x) > 5 && event.shiftKey !== (view.drag === "measure")) changeView({ band: edges });
    else if (Math.abs(from - x) > 5) setZoom(edges);
    else if (plot === plots.spectrum) markNear(trace(), plot.hzAt(x, scene.viewport), plot.hzAt(4, scene.viewport) - scene.viewport.lowHz);
    else if (row?.number !== undefined) goTo(row.number, true);
  }

  for (const plot of Object.values(plots)) {
    const { canvas } = plot;
    const point = (event, from) => {
      scene.pointer = event && { ...plot.locate(event), plot, from };
      redraw();
    };
    canvas.onpointermove = (event) => point(event, scene.pointer?.from);
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      point(event, event.button === 0 ? plot.locate(event).x : undefined);
    };
    canvas.onpointerup = (event) => {
      finishDrag(plot, event);
      point(event);
    };
    canvas.onpointerleave = canvas.onpointercancel = () => point();
    canvas.ondblclick = actions["zoom-all"];
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      if (plot === plots.spectrum) zoomBy(event.deltaY > 0 ? 1.25 : 0.8, plot.locate(event).x / plot.width);
      else if (event.deltaY > 0 || view.time !== undefined) scrollBy(-Math.sign(event.deltaY) * Math.ceil(Math.min(Math.abs(event.deltaY), 120) / 8));
    }, { passive: false });
  }
}

/** A menu is rebuilt only if its choices change, so that it stays open meanwhile. */
function fillMenu(id, choices, value) {
  const menu = element(id);
  if (menu.dataset.choices !== JSON.stringify(choices)) {
    menu.replaceChildren(...choices.map(([own, label]) => new Option(label, own)));
    Object.assign(menu.dataset, { choices: JSON.stringify(choices), value: undefined });
  }
  setValue(id, value);
}

/** Leaves alone what the user is typing, until the view itself changes. */
function setValue(id, value) {
  const input = element(id);
  if (input.dataset.value !== String(value)) input.value = input.dataset.value = value;
}

function showLegend(overlaid) {
  if (element("legend").dataset.ids === String(overlaid)) return;
  element("legend").dataset.ids = overlaid;
  element("legend").replaceChildren(...overlaid.map((id, i) => {
    const button = Object.assign(document.createElement("button"), { textContent: `${id} ×`, ariaLabel: `remove signal ${id}` });
    button.style.color = COLOURS.signals[i + 1];
    button.onclick = () => changeView({ overlay: overlaid.filter((other) => other !== id) });
    return button;
  }));
}

export function showControls() {
  const overlaid = shownSignals().slice(1);
  const others = source.signals.filter((id) => !shownSignals().includes(id));
  fillMenu("output", ["", "slow:", ...source.outputs].map((name) => [name, Object.hasOwn(OUTPUT_LABELS, name) ? OUTPUT_LABELS[name] : name]), view.output);
  fillMenu("signal", source.signals.map((id) => [id, id]), source.signal ?? "");
  fillMenu("overlay", [["", "overlay"], ...others.map((id) => [id, id])], "");
  showLegend(overlaid);
  element("signal").disabled = source.signals.length < 2;
  element("overlay").hidden = !others.length || overlaid.length + 1 === COLOURS.signals.length;
  element("zoom-all").disabled = element("zoom-out").disabled = !view.zoom;
  element("unmark").disabled = view.marker === undefined && !view.band;
  element("delta").ariaPressed = view.origin !== undefined;
  element("hold").checked = view.hold;
  element("divide").checked = view.divide;
  element("divide").disabled = !view.divide && !hasReference(view.output, source.signal);
  const inMhz = (hz) => (hz === undefined ? "" : Number((hz / 1e6).toFixed(Math.max(0, Math.min(12, Math.ceil(6.3 - Math.log10(source.binHz ?? 1)))))));
  const values = { "low-db": view.lowDb ?? "", "high-db": view.highDb ?? "", "band-low": inMhz(view.band?.[0]), "band-high": inMhz(view.band?.[1]) };
  for (const [id, value] of Object.entries({ ...values, average: view.average, product: view.product, drag: view.drag })) setValue(id, value);
  element("pause").textContent = view.time === undefined ? "pause" : "go live";
  Object.assign(element("scroll"), { min: source.first, max: Math.max(source.first, source.count - 1), value: pausedAt() ?? source.count - 1 });
}
