// What the user has chosen to see. It is kept in the URL, so that a refresh or a link gives the same view.

const text = (value) => value;
const number = (value) => (value !== "" && Number.isFinite(Number(value)) ? Number(value) : undefined);
const flag = (value) => value === "true";
const numbers = (value) => value.split(",").map(number).filter((one) => one !== undefined);
const choice = (...choices) => (value) => choices.find((one) => String(one) === value);
const range = (value) => [numbers(value)].find((ends) => ends.length === 2 && ends[0] < ends[1]);

// Each setting has its parser and its default.
const SETTINGS = {
  output: [text, ""],
  signal: [number],
  overlay: [(value) => numbers(value).slice(0, 6), []],
  zoom: [range],
  lowDb: [number],
  highDb: [number],
  average: [choice(1, 4, 16, 64, 256, 1024), 1],
  product: [choice("power", "max"), "power"],
  hold: [flag, true],
  cleared: [text], // the run, the output and the row at which the hold was cleared
  divide: [flag, false],
  marker: [number],
  origin: [number], // the frequency that the marker is compared with
  band: [range],
  drag: [choice("zoom", "measure"), "zoom"],
  time: [number], // within the row at which it is paused
};

export const view = {};
const listeners = [];
let saving;

export const onViewChange = (listener) => listeners.push(listener);

function save() {
  const changed = Object.entries(view).filter(([name, value]) => String(value) !== String(SETTINGS[name][1]));
  const hash = String(new URLSearchParams(changed)).replaceAll("%2C", ",");
  history.replaceState(null, "", hash ? `#${hash}` : location.pathname + location.search);
}

export function changeView(changes) {
  const names = Object.keys(changes).filter((name) => !(name in view) || String(changes[name]) !== String(view[name]));
  if (!names.length) return;
  Object.assign(view, changes);
  for (const listener of listeners) listener(names);
  // Browsers refuse a page that replaces its URL too often.
  clearTimeout(saving);
  saving = setTimeout(save, 150);
}

function load() {
  const given = new URLSearchParams(location.hash.slice(1));
  const entries = Object.entries(SETTINGS).map(([name, [parse, usual]]) => [name, (given.has(name) ? parse(given.get(name)) : undefined) ?? usual]);
  changeView(Object.fromEntries(entries));
}

addEventListener("hashchange", load);
load();
