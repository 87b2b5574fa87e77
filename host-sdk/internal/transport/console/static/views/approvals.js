import { useRef, useState } from "preact/hooks";
import { api } from "../api.js";
import { useAction, useGet } from "../hooks.js";
import { Alert, RequestText, Status, Time, html } from "../parts.js";

/** @import {Request, View} from "../types.js" */

/** @typedef {{id: string, run: string, template: string, connection?: string, request: Request, expires_at: string}} Approval */

/** @param {View} props */
export function Approvals({ live }) {
  const page = useGet("approvals", live.approvals);
  const { error, does } = useAction();
  const [answers, setAnswers] = useState(/** @type {Record<string, string>} */ ({}));
  // A card stays in its place once it is answered, or a second click would land on the next one.
  const { current: seen } = useRef(/** @type {Map<string, Approval>} */ (new Map()));
  for (const approval of page.answer?.approvals ?? []) seen.set(approval.id, approval);

  /** @param {Approval} approval */
  function card({ id, run, template, connection, request, expires_at }) {
    const outcome = answers[id] ?? (live.approvals.includes(id) ? "" : "no longer pending");
    /** @type {(decision: string, past: string) => unknown} */
    const answer = (decision, past) => does(() => api("POST", `approvals/${id}`, { decision }).then(() => setAnswers({ ...answers, [id]: past })));
    return html`<section class="card" key=${id}>
      <h2>${connection ?? template}</h2>
      <p class="hint">Asked by <a class="item mono" href=${`#/runs/${run}`}>${run}</a>, and denied at <${Time} at=${expires_at} /> unless answered.</p>
      <${RequestText} request=${request} />
      <p class="row">
        <button class="primary" disabled=${Boolean(outcome)} onClick=${answer("approve", "approved")}>Approve</button>
        <button class="danger" disabled=${Boolean(outcome)} onClick=${answer("deny", "denied")}>Deny</button>
        ${outcome && html`<${Status} of=${outcome} />`}
      </p>
    </section>`;
  }
  return html`<h1>Approvals</h1>
    ${[...seen.values()].map(card)}
    <${Alert} error=${error ?? page.error} />
    ${page.answer?.approvals.length === 0 && html`<p class="empty">Nothing waits for approval.</p>`}`;
}
