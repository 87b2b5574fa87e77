import { runHref } from "../address.js";
import { Status, Table, Time, duration, html } from "../parts.js";

/** @import {Summary} from "../types.js" */

/** @param {Summary} run */
export const took = (run) => run.finished_at && duration(Date.parse(run.finished_at) - Date.parse(run.created_at));

/** @param {Summary} run */
const row = (run) =>
  html`<tr key=${run.id}>
    <td><a class="item" href=${runHref(run.id)}>${run.op}</a></td>
    <td><${Status} of=${run.status} /></td>
    <td>${run.member}</td>
    <td>${run.cause?.kind}</td>
    <td><${Time} at=${run.created_at} /></td>
    <td>${took(run)}</td>
    <td class="rest">${run.error?.message.split("\n", 1)[0]}</td>
  </tr>`;

/** @param {{runs: Summary[]}} props */
export const RunTable = ({ runs }) =>
  html`<${Table} class="runs" heads=${["Op", "Status", "Member", "Cause", "Started", "Took", "Error"]} rows=${runs.map(row)} />`;
