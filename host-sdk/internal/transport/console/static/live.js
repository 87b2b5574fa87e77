// Follows the host's event stream.
import { useEffect, useState } from "preact/hooks";

/** @import {Live, Summary} from "./types.js" */

const RETRY_MS = 1000;
const KEPT_RUNS = 500;

/** @param {(change: (live: Live) => Partial<Live>) => void} update */
function follow(update) {
  /** @type {EventSource | undefined} */
  let stream;
  let lastId = "";
  let retry = 0;

  function connect() {
    stream?.close();
    clearTimeout(retry);
    // A browser has six connections for all its tabs of one host.
    if (document.hidden && lastId) return;
    const source = (stream = new EventSource(`api/events?after=${lastId}`));
    /** @type {(name: string, apply: (data: any, live: Live) => Partial<Live>) => void} */
    const on = (name, apply) =>
      source.addEventListener(name, (event) => {
        lastId = event.lastEventId;
        update((live) => apply(JSON.parse(event.data), live));
      });
    on("snapshot", (all, live) => ({ ...all, epoch: live.epoch + 1 }));
    on("runs", (runs, live) => {
      const ids = new Set(runs.map((/** @type {Summary} */ run) => run.id));
      // An old run that has just changed must be kept too, for whoever is looking at it.
      return { runs: [...runs, ...live.runs.filter((run) => !ids.has(run.id))].slice(0, KEPT_RUNS) };
    });
    for (const topic of ["app", "tiers", "calls", "approvals", "secrets", "connections"]) on(topic, (data) => ({ [topic]: data }));
    source.onopen = () => update(() => ({ link: "live" }));
    source.onerror = async () => {
      source.close();
      const status = await fetch("api/tiers").then((response) => response.status, () => 0);
      update(() => ({ link: status === 401 ? "signed out" : "down" }));
      retry = window.setTimeout(connect, RETRY_MS);
    };
  }
  document.addEventListener("visibilitychange", connect);
  connect();
}

export function useLive() {
  const [live, setLive] = useState(/** @type {Live} */ ({ link: "connecting", epoch: 0, app: null, runs: [], tiers: [], calls: [], approvals: [], secrets: [], connections: { connections: [], redirect_url: "" } }));
  useEffect(() => follow((change) => setLive((old) => ({ ...old, ...change(old) }))), []);
  return live;
}
