// One run: what it did, and what can be done to it.
import { api, typed } from "../api.js";
import { useAction, useGet } from "../hooks.js";
import { Alert, Facts, Json, RequestText, Status, Table, Text, Time, duration, html } from "../parts.js";
import { Waterfall } from "./waterfall.js";

/** @import {Run, View, Write} from "../types.js" */

/** @param {View} props */
export function RunPage({ live, path }) {
  const seen = live.runs.find((run) => run.id === path);
  const page = useGet(`runs/${encodeURIComponent(path)}`, seen?.changed_at, seen?.status, live.approvals, live.epoch);
  const { error, does } = useAction();
  /** @type {Run | undefined} */
  const run = page.answer;
  if (!run) return html`<${Alert} error=${page.error} />`;

  const again = does(async () => {
    const { id } = await api("POST", run.trigger === "sync" ? "calls" : "runs", { op: run.op, member: run.member, input: run.input });
    location.hash = `#/runs/${id}`;
  });
  const signal = does(({ name, payload }) => api("POST", `runs/${run.id}/signals/${encodeURIComponent(name)}`, { payload: typed("payload", payload) }));
  const awaited = run.steps.find((step) => step.kind === "wait" && step.status === "waiting")?.name;
  const isOpen = !run.finished_at && !run.stopping;
  const inputIsLost = run.truncated.includes("input") || JSON.stringify(run.input).includes("[masked:");
  const review = run.writes.find((write) => write.review);
  return html`<article>
    <div class="row spread">
      <h1>${run.op} <${Status} of=${run.status} /></h1>
      <div class="row">
        ${isOpen && html`<button id="cancel" class="danger" onClick=${does(() => api("POST", `runs/${run.id}/cancel`))}>Cancel</button>`}
        <button id="again" disabled=${inputIsLost} title=${inputIsLost ? "Its input was cut or masked in the record." : null} onClick=${again}>Run again</button>
      </div>
    </div>
    <${Facts} facts=${{
      Run: html`<code>${run.id}</code>`,
      Member: run.member,
      Cause: run.cause?.kind,
      Started: html`<${Time} at=${run.created_at} />`,
      Took: run.finished_at && duration(Date.parse(run.finished_at) - Date.parse(run.created_at)),
      Wakes: run.wake_at && html`<${Time} at=${run.wake_at} />`,
      "Held since": run.held_since && html`<${Time} at=${run.held_since} />`,
      "Will end as": run.stopping,
      "Tier generation": run.tier_generation,
    }} />
    <${Alert} error=${error} />
    ${review && html`<${Review} id=${run.id} write=${review} />`}
    ${run.writes.some((write) => write.approval === "pending") && html`<p class="card notice">It waits for <a href="#/approvals">an approval</a>.</p>`}
    <${Alert} error=${run.error} />
    ${run.source && html`<${Source} ...${run.source} />`}
    ${isOpen && live.app.ops.some((op) => op.name === run.op && op.durable) &&
    html`<form id="signal" class="row card" key=${awaited} onSubmit=${signal}>
      <label>Signal<input name="name" required defaultValue=${awaited} /></label>
      <label class="grow">Payload<input name="payload" class="mono" defaultValue="{}" /></label>
      <button>Send</button>
    </form>`}
    <${Waterfall} run=${run} />
    ${run.writes.length > 0 &&
    html`<h3>Writes to the outside</h3>
      <${Table} heads=${["Through", "State", "Approval", "Request"]} rows=${run.writes.map(({ template, connection, state, approval, request }) => html`<tr>
        <td>${connection ?? template}</td><td><${Status} of=${state} /></td><td>${approval}</td><td class="rest mono">${request.method} ${request.url}</td>
      </tr>`)} />`}
    <div class="columns">
      <${Json} title="Input" value=${run.input} />
      ${run.progress !== undefined && html`<${Json} title="Progress" value=${run.progress} />`}
      ${run.status === "completed" && html`<${Json} title="Result" value=${run.result} />`}
    </div>
    ${run.request && html`<details><summary>The webhook's request</summary><${Json} value=${run.request} /></details>`}
    ${run.logs && html`<${Text} title="Logs" text=${run.logs} />`}
    ${run.truncated.length > 0 && html`<p class="hint">The record was cut in: ${run.truncated.join(", ")}.</p>`}
    ${run.status === "failed" && html`<p class="hint">To try today's code on it, and keep that as a test: <code>tierhost runs replay ${run.id} --save</code></p>`}
  </article>`;
}

/** @param {NonNullable<Run["source"]>} props */
const Source = ({ file, line, first_line, lines }) =>
  html`<h3 class="mono">${file}:${line}</h3>
    <pre class="source" tabindex="0">${lines.map((text, index) => {
      const Line = first_line + index === line ? "mark" : "span";
      return html`<${Line} data-line=${first_line + index}>${text}<//>`;
    })}</pre>`;

/** @param {{id: string, write: Write}} props */
function Review({ id, write: { review, request } }) {
  const { error, does } = useAction();
  /** @param {string} outcome */
  const resolve = (outcome) =>
    does(({ response }) => api("POST", `runs/${id}/resolve`, { outcome, response: outcome === "applied" ? typed("response", response) : null }));
  return html`<form id="review" class="card notice" onSubmit=${(/** @type {Event} */ event) => event.preventDefault()}>
    <p><strong>Needs review.</strong> ${review?.remedy}</p>
    <${RequestText} request=${request} />
    ${review?.instead && html`<${RequestText} title="The new request" request=${review.instead} />`}
    <div class="row">
      <label class="grow">Response, if it was applied (optional)<input name="response" class="mono" placeholder='{"status": 200, "body": "..."}' /></label>
      <button type="button" onClick=${resolve("applied")}>Applied</button>
      <button type="button" onClick=${resolve("not_applied")}>Not applied</button>
    </div>
    <${Alert} error=${error} />
  </form>`;
}
