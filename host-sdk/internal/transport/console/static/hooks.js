// Reading from the host, and acting on it.
import { createContext } from "preact";
import { useContext, useEffect, useMemo, useRef, useState } from "preact/hooks";
import { currentAddress, earlierPages, go, withQuery } from "./address.js";
import { api, at } from "./api.js";

/** @import {Refusal} from "./api.js" */
/** @typedef {{answer?: any, error?: Refusal}} Outcome */

const RETRY_MS = 2000;
// A page rests this many times as long as its last request took, so that following a busy host costs it little.
const REST_FACTOR = 4;
const LONGEST_REST_MS = 10_000;

/** Live.epoch, for every request to depend on. */
export const Epoch = createContext(0);

/** @param {Refusal} error */
const mayPass = ({ code }) => !code || code === "server_unavailable";

/**
 * GETs a path at each refresh. Refreshes during a request make one more, not one each.
 * @param {string} path
 * @param {(outcome: Outcome) => void} report
 */
function follower(path, report) {
  const stopped = new AbortController();
  let [wanted, busy] = [false, false];
  async function run() {
    for (busy = true; wanted && !stopped.signal.aborted; ) {
      wanted = false;
      const start = performance.now();
      /** @type {Outcome} */
      const outcome = await api("GET", path, undefined, stopped.signal).then((answer) => ({ answer }), (error) => ({ error }));
      if (!stopped.signal.aborted) report(outcome);
      const retry = outcome.error && mayPass(outcome.error);
      wanted ||= Boolean(retry);
      await new Promise((resolve) => setTimeout(resolve, retry ? RETRY_MS : Math.min(REST_FACTOR * (performance.now() - start), LONGEST_REST_MS)));
    }
    busy = false;
  }
  function refresh() {
    wanted = true;
    if (!busy) run();
  }
  return { refresh, stop: () => stopped.abort() };
}

/**
 * GETs a path, and again when a dependency changes. While it is loading, the answer is still the last path's, so that
 * a list does not flicker and keeps the focus.
 * @param {string} path
 * @param {unknown[]} dependencies
 */
export function useGet(path, ...dependencies) {
  const [reloads, setReloads] = useState(0);
  const [state, setState] = useState(/** @type {Outcome & {path?: string, reloads?: number}} */ ({}));
  /** @param {Outcome} outcome */
  const report = ({ answer, error }) =>
    setState((old) => ({ path, reloads, error, answer: error && mayPass(error) && old.path === path ? old.answer : answer }));
  const { refresh, stop } = useMemo(() => follower(path, report), [path, reloads]);
  useEffect(() => stop, [stop]);
  useEffect(refresh, [refresh, useContext(Epoch), ...dependencies]);
  const loading = state.path !== path || state.reloads !== reloads;
  return { answer: state.answer, error: loading ? undefined : state.error, loading, reload: () => setReloads((count) => count + 1) };
}

/**
 * GETs the page of a list that the address names.
 * @param {string} path
 * @param {Record<string, string | undefined>} query
 * @param {unknown[]} dependencies
 */
export function usePages(path, query, ...dependencies) {
  const { after = "" } = currentAddress().query;
  const page = useGet(at(path, { ...query, after }), ...dependencies);
  const next = page.answer?.next_cursor;
  return {
    ...page,
    back: after ? () => go(withQuery({ after: earlierPages().at(-1) }), earlierPages().slice(0, -1)) : undefined,
    forward: next ? () => go(withQuery({ after: next }), [...earlierPages(), after]) : undefined,
  };
}

/** @typedef {ReturnType<typeof usePages>} Pages */

/** @param {HTMLFormElement | null} form */
export const fieldsOf = (form) => Object.fromEntries([...(form ? new FormData(form) : [])].map(([name, value]) => [name, String(value)]));

/** Makes event handlers that do one thing at a time. It keeps what the last one had to say, or why it failed. */
export function useAction() {
  const [state, setState] = useState(/** @type {{busy: boolean, said?: unknown, error?: Refusal}} */ ({ busy: false }));
  const running = useRef(false); // The state would change only with the next render.
  /** @type {(work: (fields: Record<string, string>, form: HTMLFormElement) => unknown) => (event: Event) => Promise<void>} */
  const does = (work) => async (event) => {
    event.preventDefault();
    if (running.current) return;
    const form = /** @type {HTMLFormElement} */ (/** @type {Element} */ (event.currentTarget).closest("form"));
    running.current = true;
    setState({ busy: true });
    try {
      setState({ busy: false, said: await work(fieldsOf(form), form) });
    } catch (error) {
      setState({ busy: false, error: /** @type {Refusal} */ (error) });
    }
    running.current = false;
  };
  return { ...state, does };
}

/**
 * The time, which renders again at an interval.
 * @param {number} intervalMs 0 for never.
 */
export function useNow(intervalMs) {
  const [now, setNow] = useState(Date.now);
  useEffect(() => {
    setNow(Date.now());
    const timer = intervalMs && setInterval(() => setNow(Date.now()), intervalMs);
    return () => clearInterval(timer);
  }, [intervalMs]);
  return now;
}
