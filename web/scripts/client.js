// Asks the daemon for JSON, and puts text on the page.
// Whatever the daemon sends goes into the page as text, never as markup.

export class ConnectionError extends Error {}

/** Parameters that are undefined are left out. */
export async function get(route, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value !== undefined));
  try {
    const response = await fetch(`${route}?${query}`, { signal: AbortSignal.timeout(5000) });
    return await response.json();
  } catch (cause) {
    throw new ConnectionError(route, { cause });
  }
}

export const element = (id) => document.getElementById(id);

export function show(id, text, style = "") {
  if (element(id).textContent !== text) element(id).textContent = element(id).title = text;
  element(id).className = style;
}
