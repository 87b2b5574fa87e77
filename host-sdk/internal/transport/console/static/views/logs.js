// What the runs of all hosts print, as they print it.
import { useRef, useState } from "preact/hooks";
import { runHref } from "../address.js";
import { usePages } from "../hooks.js";
import { Filters, Listing, filtersOf } from "../lists.js";
import { Choice, Status, Time, html } from "../parts.js";
import { took } from "./runtable.js";

/** @import {LogEntry, View} from "../types.js" */

/** @param {View} props */
export function Logs({ live }) {
  const filters = filtersOf("q", "op", "member");
  const [paused, setPaused] = useState(false);
  const pages = usePages("logs", filters, paused || live.runs);
  // A pause holds the answer that is shown, until the filters or the page change.
  const held = useRef(/** @type {LogEntry[] | undefined} */ (undefined));
  if (pages.loading) held.current = undefined;
  else if (!paused || !held.current) held.current = pages.answer?.entries;
  const entries = [...(held.current ?? pages.answer?.entries ?? [])].sort(runningFirst);
  return html`<div class="row spread">
      <h1>Logs <small>${paused ? "paused" : "the latest first"}</small></h1>
      <button id="pause" class="repeats" onClick=${() => setPaused(!paused)}>${paused ? "Follow" : "Pause"}</button>
    </div>
    <${Filters} values=${filters} reload=${pages.reload}>
      <label class="grow">Text<input name="q" class="search" placeholder="in a line or an error" /></label>
      <${Choice} label="Op" name="op" blank="All" chosen=${filters.op} options=${live.app.ops.map((op) => op.name)} />
      <label>Member<input name="member" size="10" placeholder="anyone" /></label>
      <button>Search</button>
    <//>
    <${Listing} pages=${pages} count=${entries.length} filters=${filters} empty="No run has printed anything or failed yet.">
      <ol class="logs">${entries.map(entry)}</ol>
    <//>`;
}

/** @type {(a: LogEntry, b: LogEntry) => number} Running ones change all the time, and would keep changing places. */
function runningFirst(a, b) {
  const [first, second] = [a, b].map((run) => (run.status === "running" ? run.id : ""));
  return second.localeCompare(first);
}

/** @param {LogEntry} run */
const entry = (run) =>
  html`<li key=${run.id} data-status=${run.status}>
    <p class="row">
      <${Time} at=${run.finished_at ?? run.changed_at} /><a class="item" href=${runHref(run.id)}>${run.op}</a><${Status} of=${run.status} />
      <small>${[run.member, took(run), run.cut && "the run has more lines"].filter(Boolean).join(" · ")}</small>
    </p>
    <pre>${run.logs}${run.error && html`<span class="failures">${run.error.message.split("\n", 1)[0]}</span>`}</pre>
  </li>`;
