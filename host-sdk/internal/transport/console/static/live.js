// What stream.js knows of the host, for one tab.
import { useEffect, useState } from "preact/hooks";

/** @import {Live} from "./types.js" */

/** @param {(change: Partial<Live>) => void} update */
function follow(update) {
  const worker = window.SharedWorker ? new SharedWorker("console/stream.js").port : new Worker("console/stream.js");
  worker.onmessage = ({ data }) => update(data);
  const report = () => worker.postMessage(!document.hidden);
  document.addEventListener("visibilitychange", report);
  addEventListener("pageshow", report);
  addEventListener("pagehide", () => worker.postMessage(false));
  report();
}

export function useLive() {
  const [live, setLive] = useState(/** @type {Partial<Live>} */ ({ link: "connecting" }));
  useEffect(() => follow((change) => setLive((old) => ({ ...old, ...change }))), []);
  return live;
}
