// State that the views share the shape of.
import { useEffect, useRef, useState } from "preact/hooks";
import { api } from "./api.js";

/** @typedef {Error & {code?: string}} Refusal */

/**
 * GETs a path, and again when it or a dependency changes. Changes during a request make one more, not one each.
 * @param {string} path
 * @param {unknown[]} dependencies
 * @returns {{answer?: any, error?: Refusal}}
 */
export function useGet(path, ...dependencies) {
  const [state, setState] = useState({});
  const { current: load } = useRef({ busy: false, wanted: "" });
  async function run() {
    for (load.busy = true; load.wanted; ) {
      const asked = load.wanted;
      load.wanted = "";
      setState(await api("GET", asked).then((answer) => ({ answer }), (error) => ({ error })));
    }
    load.busy = false;
  }
  useEffect(() => {
    load.wanted = path;
    if (!load.busy) run();
  }, [path, ...dependencies]);
  // The last answer stays until the next has come, so that a list does not flicker and keeps the focus.
  return state;
}

/**
 * Pages through a list that has cursors, from its start whenever the path changes.
 * @param {string} path It has a query.
 * @param {unknown[]} dependencies
 */
export function usePages(path, ...dependencies) {
  const [trail, setTrail] = useState({ path, cursors: /** @type {string[]} */ ([]) });
  const cursors = trail.path === path ? trail.cursors : [];
  const page = useGet(`${path}&after=${encodeURIComponent(cursors.at(-1) ?? "")}`, ...dependencies);
  const next = page.answer?.next_cursor;
  return {
    ...page,
    back: cursors.length ? () => setTrail({ path, cursors: cursors.slice(0, -1) }) : undefined,
    forward: next ? () => setTrail({ path, cursors: [...cursors, next] }) : undefined,
  };
}

/** Makes event handlers that do one thing at a time, and keeps why the last failed. */
export function useAction() {
  const [state, setState] = useState(/** @type {{busy: boolean, error?: Refusal}} */ ({ busy: false }));
  /** @type {(work: (fields: Record<string, string>, form: HTMLFormElement) => unknown) => (event: Event) => Promise<void>} */
  const does = (work) => async (event) => {
    event.preventDefault();
    if (state.busy) return;
    const form = /** @type {HTMLFormElement} */ (/** @type {Element} */ (event.currentTarget).closest("form"));
    const fields = form ? Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value)])) : {};
    setState({ busy: true });
    try {
      await work(fields, form);
      setState({ busy: false });
    } catch (error) {
      setState({ busy: false, error: /** @type {Refusal} */ (error) });
    }
  };
  return { ...state, does };
}
