import { useMemo } from "preact/hooks";
import { runHref } from "../address.js";
import { api } from "../api.js";
import { useAction, usePages } from "../hooks.js";
import { Listing } from "../lists.js";
import { Alert, RequestText, Status, Time, html } from "../parts.js";

/** @import {Approval, View} from "../types.js" */

const MOST_CARDS = 300;

/** @param {View} props */
export function Approvals({ live, query }) {
  const pages = usePages("approvals", {}, live.approvals, live.attention);
  /** @type {Approval[]} */
  const pending = pages.answer?.approvals ?? [];
  const isPending = new Set(pending.map(({ id }) => id));
  // A card stays in its place once it is answered, so that no other moves under the pointer.
  const cards = useMemo(() => /** @type {Map<string, Approval>} */ (new Map()), [query.after]);
  if (!pages.loading) for (const approval of pending) cards.set(approval.id, approval);
  for (const { id, expires_at } of cards.values()) {
    const mayBeOnNextPage = pages.forward && Date.parse(expires_at) >= Date.parse(pending[pending.length - 1].expires_at);
    if (!isPending.has(id) && (mayBeOnNextPage || cards.size > MOST_CARDS)) cards.delete(id);
  }
  const waiting = live.attention.approvals;
  return html`<h1>Approvals ${cards.size > 0 && html`<small>${waiting || "None"} waiting</small>`}</h1>
    <${Listing} pages=${pages} count=${cards.size} empty="Nothing waits for approval.">
      ${[...cards.values()].map((approval) => html`<${Card} key=${approval.id} approval=${approval} isPending=${!pages.answer || isPending.has(approval.id)} />`)}
    <//>`;
}

/** @param {{approval: Approval, isPending: boolean}} props */
function Card({ approval: { id, run, op, member, template, connection, request, expires_at }, isPending }) {
  const { said, error, does } = useAction();
  const outcome = said ?? (isPending ? "" : "no longer pending");
  /** @type {(decision: string, past: string) => unknown} */
  const answer = (decision, past) => (outcome ? undefined : does(() => api("POST", `approvals/${id}`, { decision }).then(() => past)));
  return html`<section class="card">
    <h2>${connection ?? template}</h2>
    <p class="hint">Asked by <a class="item" href=${runHref(run)}>a run of ${op}</a> for <strong>${member}</strong>, and denied at <${Time} at=${expires_at} /> unless answered.</p>
    ${request ? html`<${RequestText} request=${request} />` : html`<p class="alert">The stored request is unreadable.</p>`}
    <p class="row" aria-live="polite">
      <button class="primary" aria-disabled=${Boolean(outcome)} onClick=${answer("approve", "approved")}>Approve</button>
      <button class="danger" aria-disabled=${Boolean(outcome)} onClick=${answer("deny", "denied")}>Deny</button>
      ${outcome && html`<${Status} of=${outcome} />`}
    </p>
    <${Alert} error=${error} />
  </section>`;
}
