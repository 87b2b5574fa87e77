import { api } from "../api.js";
import { useAction, useGet } from "../hooks.js";
import { Alert, RequestText, Time, html } from "../parts.js";

/** @import {Request, View} from "../types.js" */

/** @param {View} props */
export function Approvals({ live }) {
  const page = useGet("approvals", live.approvals);
  const { error, does } = useAction();
  /** @param {{id: string, run: string, template: string, request: Request, expires_at: string}} approval */
  const card = ({ id, run, template, request, expires_at }) =>
    html`<section class="card" key=${id}>
      <h2>${template}</h2>
      <p class="hint">Asked by <a class="item mono" href=${`#/runs/${run}`}>${run}</a>, and denied at <${Time} at=${expires_at} /> unless answered.</p>
      <${RequestText} request=${request} />
      <div class="row">
        <button class="primary" onClick=${does(() => api("POST", `approvals/${id}`, { decision: "approve" }))}>Approve</button>
        <button class="danger" onClick=${does(() => api("POST", `approvals/${id}`, { decision: "deny" }))}>Deny</button>
      </div>
    </section>`;
  return html`<h1>Approvals</h1>
    <${Alert} error=${error ?? page.error} />
    ${page.answer?.approvals.map(card)}
    ${page.answer?.approvals.length === 0 && html`<p class="empty">Nothing waits for approval.</p>`}`;
}
