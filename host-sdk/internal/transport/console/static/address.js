// The address says all that a view shows, so that Back, a reload and a shared link lose nothing: #/VIEW/PATH?QUERY.
import { useEffect, useState } from "preact/hooks";
import { at } from "./api.js";

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} [query]
 */
export const href = (path, query = {}) => at(`#/${path}`, query);

/** @param {string} id */
export const runHref = (id) => href(`runs/${encodeURIComponent(id)}`);

export function currentAddress() {
  const [, view = "", path = "", query = ""] = /^#\/(\w+)\/?([^?]*)\??(.*)$/.exec(location.hash) ?? [];
  return { view, path, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * The address with some parts of its query replaced.
 * @param {Record<string, string | undefined>} changes
 */
export const withQuery = (changes) => at(location.hash.split("?")[0] || "#/ops", { ...currentAddress().query, ...changes });

/** @returns {string[]} The cursors of the pages that led to this one. */
export const earlierPages = () => history.state?.earlierPages ?? [];

/**
 * Opens an address at its top.
 * @param {string} target
 * @param {string[]} [pages] For earlierPages.
 */
export function go(target, pages = []) {
  history.pushState({ earlierPages: pages }, "", target);
  scrollTo(0, 0);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** @param {MouseEvent} event A click on an item leaves a list, so its entry in the history notes the place. */
export function rememberPlace({ target }) {
  const item = /** @type {Element} */ (target).closest(".listing a.item");
  if (item) history.replaceState({ ...history.state, place: { top: scrollY, href: item.getAttribute("href") } }, "");
}

/** The browser cannot do this by itself, since a list arrives after Back. */
export function returnToPlace() {
  const { place, ...state } = history.state ?? {};
  if (!place) return;
  history.replaceState(state, "");
  scrollTo(0, place.top);
  /** @type {HTMLElement | null} */ (document.querySelector(`.listing a.item[href="${CSS.escape(place.href)}"]`))?.focus();
}

export function useAddress() {
  const [address, setAddress] = useState(currentAddress);
  function follow() {
    // Only a link's new entry has no state. Back and Forward keep their place on the page.
    if (!history.state) {
      history.replaceState({}, "");
      scrollTo(0, 0);
    }
    setAddress(currentAddress());
  }
  useEffect(() => {
    addEventListener("hashchange", follow);
    follow();
  }, []);
  return address;
}
