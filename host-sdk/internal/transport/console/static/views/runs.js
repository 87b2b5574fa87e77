import { useState } from "preact/hooks";
import { at } from "../api.js";
import { usePages } from "../hooks.js";
import { Alert, Choice, Pager, Status, Table, Time, duration, html } from "../parts.js";
import { RunPage } from "./run.js";

/** @import {Summary, View} from "../types.js" */

const STATUSES = ["queued", "running", "waiting", "needs_review", "completed", "failed", "timed_out", "cancelled", "interrupted"];
const PAGE_RUNS = 100;

/** @param {View} props */
export function Runs({ live, path }) {
  const [filter, setFilter] = useState({ op: "", status: "" });
  // The first page is asked for again as runs come, so that the next begins where it ends.
  const pages = usePages(at("runs", { ...filter, limit: String(PAGE_RUNS) }), live.epoch, path || live.runs);
  if (path) return html`<${RunPage} key=${path} live=${live} path=${path} />`;

  /** @param {Event & {target: HTMLSelectElement}} event */
  const change = ({ target }) => setFilter({ ...filter, [target.name]: target.value });
  return html`
    <div class="row spread">
      <h1>Runs</h1>
      <form class="row" onChange=${change}>
        <${Choice} label="Op" name="op" blank="All" value=${filter.op} options=${live.app.ops.map((op) => op.name)} />
        <${Choice} label="Status" name="status" blank="All" value=${filter.status} options=${STATUSES} />
      </form>
    </div>
    <${Alert} error=${pages.error} />
    <${Table} heads=${["Op", "Status", "Member", "Cause", "Started", "Took", "Error"]} empty="There is no such run yet." rows=${pages.answer?.runs.map(row)} />
    <${Pager} pages=${pages} />`;
}

/** @param {Summary} run */
const row = (run) =>
  html`<tr key=${run.id}>
    <td><a class="item" href=${`#/runs/${run.id}`}>${run.op}</a></td>
    <td><${Status} of=${run.status} /></td>
    <td>${run.member}</td>
    <td>${run.cause?.kind}</td>
    <td><${Time} at=${run.created_at} /></td>
    <td>${run.finished_at && duration(Date.parse(run.finished_at) - Date.parse(run.created_at))}</td>
    <td class="rest">${run.error?.message.split("\n", 1)[0]}</td>
  </tr>`;
