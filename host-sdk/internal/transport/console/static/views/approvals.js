// What waits for a person's word: requests to approve, and questions.
import { useMemo } from "preact/hooks";
import { runHref } from "../address.js";
import { api } from "../api.js";
import { useAction, usePages } from "../hooks.js";
import { Listing } from "../lists.js";
import { Alert, RequestText, Status, Time, html } from "../parts.js";
import { QuestionCard } from "./questions.js";

/** @import {Approval, Question, View} from "../types.js" */

const MOST_CARDS = 300;

/** @type {Record<"approvals" | "questions", {title: string, empty: string, rank: (item: any) => number | string, card: (item: any, isPending: boolean) => unknown}>} */
const KINDS = {
  approvals: {
    title: "Approvals",
    empty: "Nothing waits for approval.",
    rank: (/** @type {Approval} */ { expires_at }) => Date.parse(expires_at),
    card: (approval, isPending) => html`<${Card} key=${approval.id} approval=${approval} isPending=${isPending} />`,
  },
  questions: {
    title: "Questions",
    empty: "No question waits for an answer.",
    rank: (/** @type {Question} */ { id }) => id,
    card: (question, isPending) => html`<${QuestionCard} key=${question.id} question=${question} isPending=${isPending} />`,
  },
};

/** @param {View} props */
export const Approvals = (props) => html`<${Waiting} key="approvals" kind="approvals" ...${props} />`;

/** @param {View} props */
export const Questions = (props) => html`<${Waiting} key="questions" kind="questions" ...${props} />`;

/** @param {View & {kind: keyof typeof KINDS}} props */
function Waiting({ kind, live, query }) {
  const { title, empty, rank, card } = KINDS[kind];
  const pages = usePages(kind, {}, live[kind], live.attention);
  /** @type {{id: string}[]} */
  const pending = pages.answer?.[kind] ?? [];
  const isPending = new Set(pending.map(({ id }) => id));
  // A card stays in its place once it is answered, so that no other moves under the pointer.
  const cards = useMemo(() => /** @type {Map<string, {id: string}>} */ (new Map()), [query.after]);
  if (!pages.loading) for (const item of pending) cards.set(item.id, item);
  for (const item of cards.values()) {
    const mayBeOnNextPage = pages.forward && rank(item) >= rank(pending.at(-1));
    if (!isPending.has(item.id) && (mayBeOnNextPage || cards.size > MOST_CARDS)) cards.delete(item.id);
  }
  return html`<h1>${title} ${cards.size > 0 && html`<small>${live.attention[kind] || "None"} waiting</small>`}</h1>
    <${Listing} pages=${pages} count=${cards.size} empty=${empty}>
      ${[...cards.values()].map((item) => card(item, !pages.answer || isPending.has(item.id)))}
    <//>`;
}

/** @param {{approval: Approval, isPending: boolean}} props */
function Card({ approval: { id, run, op, member, template, connection, tool, request, expires_at }, isPending }) {
  const { said, error, does } = useAction();
  const outcome = said ?? (isPending ? "" : "no longer pending");
  /** @type {(decision: string, past: string) => unknown} */
  const answer = (decision, past) => (outcome ? undefined : does(() => api("POST", `approvals/${id}`, { decision }).then(() => past)));
  return html`<section class="card">
    <h2>${tool ?? connection ?? template}</h2>
    <p class="hint">Asked by <a class="item" href=${runHref(run)}>a run of ${op}</a> for <strong>${member}</strong>, and denied at <${Time} at=${expires_at} /> unless answered.</p>
    ${request ? html`<${RequestText} request=${request} />` : html`<p class="alert">The stored request is unreadable.</p>`}
    <p class="row" aria-live="polite">
      <button class="primary" aria-disabled=${Boolean(outcome)} onClick=${answer("approve", "approved")}>Approve</button>
      <button class="for-run" aria-disabled=${Boolean(outcome)} title=${`Approves every use of ${tool ?? connection ?? template} in this run, whatever it sends.`}
        onClick=${answer("approve_for_run", "approved for the run")}>Approve all in this run</button>
      <button class="danger" aria-disabled=${Boolean(outcome)} onClick=${answer("deny", "denied")}>Deny</button>
      ${outcome && html`<${Status} of=${outcome} />`}
    </p>
    <${Alert} error=${error} />
  </section>`;
}
