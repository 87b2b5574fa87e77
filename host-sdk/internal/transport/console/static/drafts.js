// What has been typed and not yet used. It lasts as long as the tab, through navigation and reloads.

const PREFIX = `draft ${location.pathname} `;

/**
 * @param {string} key
 * @returns {any} null if there is none.
 */
export const draftOf = (key) => JSON.parse(sessionStorage.getItem(PREFIX + key) ?? "null");

/**
 * Reports whether there was room for it.
 * @param {string} key
 * @param {unknown} draft null removes it.
 */
export function keepDraft(key, draft) {
  sessionStorage.removeItem(PREFIX + key);
  try {
    if (draft !== null) sessionStorage.setItem(PREFIX + key, JSON.stringify(draft));
    return true;
  } catch {
    return false;
  }
}

/** @param {string} start */
export const draftKeys = (start) => Object.keys(sessionStorage).filter((key) => key.startsWith(PREFIX + start)).map((key) => key.slice(PREFIX.length)).sort();
