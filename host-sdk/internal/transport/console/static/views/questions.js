// The questions that runs have asked. Each has a form of its own, made from its schema.
import { useState } from "preact/hooks";
import { runHref } from "../address.js";
import { api } from "../api.js";
import { draftOf, keepDraft } from "../drafts.js";
import { useAction } from "../hooks.js";
import { Alert, Status, Time, html } from "../parts.js";
import { Fields } from "./schemaform.js";

/** @import {Question} from "../types.js" */

/** @param {{question: Question, isPending?: boolean}} props */
export function QuestionCard({ question: { id, run, op, member, question, schema, expires_at }, isPending = true }) {
  const [value, setValue] = useState(/** @type {{answer?: unknown}} */ (draftOf(id) ?? {}));
  const { said, error, busy, does } = useAction();
  const outcome = said ?? (isPending ? "" : "no longer pending");
  /** @param {{answer?: unknown}} next */
  function change(next) {
    keepDraft(id, next);
    setValue(next);
  }
  const send = does(async () => {
    await api("POST", `questions/${id}`, value);
    keepDraft(id, null);
    return "answered";
  });
  const root = schema ?? { type: "string" };
  return html`<form class="question card notice" onSubmit=${send}>
    <p class="asked">${question}</p>
    <p class="hint">
      Asked by <a class="item" href=${runHref(run)}>a run of ${op}</a> for <strong>${member}</strong>${expires_at && html`, and open until <${Time} at=${expires_at} />`}.
    </p>
    <fieldset class="plain" disabled=${Boolean(outcome)}>
      <${Fields} schema=${{ properties: { answer: root }, required: ["answer"] }} root=${root} depth=${0} value=${value} change=${change} />
      <p class="row" aria-live="polite"><button class="primary" aria-busy=${busy}>Answer</button>${outcome && html`<${Status} of=${outcome} />`}</p>
    </fieldset>
    <${Alert} error=${error} />
  </form>`;
}
