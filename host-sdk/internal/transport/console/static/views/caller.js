// Calls or starts an op, and shows what came of it.
import { useState } from "preact/hooks";
import { runHref } from "../address.js";
import { api, number, parse, typed } from "../api.js";
import { draftOf, keepDraft } from "../drafts.js";
import { useAction } from "../hooks.js";
import { Alert, Json, Status, Text, Time, duration, html, pretty } from "../parts.js";
import { RunPage, Skipped } from "./run.js";
import { Fields, hasFields, isObject, resolved } from "./schemaform.js";

/** @import {Op, View} from "../types.js" */

/** @param {{op: Op, live: View["live"]}} props */
export function Caller({ op, live }) {
  const [outcome, setOutcome] = useState(/** @type {any} */ (null));
  const { busy, error, does } = useAction();

  /** @type {(path: string, member: string, input: unknown) => Promise<void>} */
  async function run(path, member, input) {
    setOutcome(null);
    setOutcome(await api("POST", path, { op: op.name, member, input }));
  }
  const submit = does(({ member, input, background }) => {
    keepDraft("member", member);
    return run(background || op.background_only ? "runs" : "calls", member, typed("input", input));
  });
  return html`
    ${op.schedules.map(({ schedule, member, next_slot }) => html`<p class="row card">
      <code>${schedule}</code><span>${next_slot && html`next at <${Time} at=${next_slot} />`}</span>
      <button onClick=${does(() => run("runs", member, {}))}>Run now</button>
    </p>`)}
    ${op.polls?.map(({ template, member, next_poll, problem }) => html`<p class="row card">
      <span>Polls <code>${template}</code> as ${member}${next_poll && html`, next at <${Time} at=${next_poll} />`}</span>
    </p><${Alert} error=${problem ? { message: `The last poll failed: ${problem}` } : null} />`)}
    <form id="call" onSubmit=${submit}>
      <${Input} op=${op} />
      <div class="row">
        <label>Member<input name="member" required defaultValue=${draftOf("member") ?? "dev"} /></label>
        <button class="primary" aria-busy=${busy}>${op.background_only ? "Start" : "Run"}</button>
        ${!op.background_only && html`<label class="check"><input type="checkbox" name="background" />In the background</label>`}
      </div>
    </form>
    <${Alert} error=${error} />
    <div id="outcome" aria-live="polite">${outcome && html`<hr /><${Outcome} outcome=${outcome} live=${live} />`}</div>`;
}

/** @param {{outcome: any, live: View["live"]}} props */
function Outcome({ outcome: { id, skipped, status, duration_ms, error, result, logs }, live }) {
  if (skipped) return html`<${Skipped} id=${id} />`;
  if (!status) return html`<${RunPage} key=${id} live=${live} id=${id} />`;
  return html`<p class="row"><${Status} of=${status} /><span>${duration(number(duration_ms))}</span><a href=${runHref(id)}>Open the run</a></p>
    ${error ? html`<${Alert} error=${error} />` : html`<${Json} title="Result" value=${result} />`}
    ${logs && html`<${Text} title="Logs" text=${logs} />`}`;
}

/** @param {string} text Gives undefined unless fields can show it. */
function objectIn(text) {
  try {
    const value = parse(text.trim() || "null") ?? {};
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** @param {{op: Op}} props The JSON is what is sent. The fields beside it edit it. */
function Input({ op }) {
  const example = pretty(op.input_example ?? (op.background_only ? {} : null));
  const [typedText, setTypedText] = useState(/** @type {string | null} */ (draftOf(`input ${op.name}`)));
  const [edition, setEdition] = useState(0); // It rises when the fields must read the JSON again.
  const text = typedText ?? example;
  /** @param {string | null} next */
  function fromFields(next) {
    keepDraft(`input ${op.name}`, next);
    setTypedText(next);
  }
  /** @param {string | null} next */
  function fromJson(next) {
    fromFields(next);
    setEdition(edition + 1);
  }
  const root = op.input_schema ?? {};
  const [schema, value] = [resolved(root, root), objectIn(text)];
  return html`<div class="columns">
    ${hasFields(schema) &&
    html`<div id="fields" key=${`${edition} ${example} ${JSON.stringify(root)}`}>
      ${value
        ? html`<${Fields} schema=${schema} root=${root} depth=${0} value=${value} change=${(/** @type {unknown} */ next) => fromFields(pretty(next))} />`
        : html`<p class="hint">The fields come back once the input is a JSON object.</p>`}
    </div>`}
    <div>
      <label>Input, as JSON<textarea name="input" rows="8" spellcheck=${false} value=${text} onInput=${(/** @type {any} */ event) => fromJson(event.target.value)}></textarea></label>
      ${typedText !== null && html`<p><button type="button" class="link" onClick=${() => fromJson(null)}>Reset input</button></p>`}
    </div>
  </div>`;
}
