import { useState } from "preact/hooks";
import { api, number, typed } from "../api.js";
import { useAction } from "../hooks.js";
import { Alert, Json, Status, Text, Time, duration, html, pretty } from "../parts.js";
import { RunPage } from "./run.js";

/** @import {Op, View} from "../types.js" */

/** @type {Map<string, string>} What has been typed for each op, while another view is open too. */
const drafts = new Map();

/** @param {View} props */
export function Ops({ live, path }) {
  const { ops } = live.app;
  const op = ops.find(({ name }) => name === path) ?? ops[0];
  if (!op) return html`<p class="empty">The manifest declares no op.</p>`;
  return html`<div class="split">
    <nav class="list" aria-label="Ops">
      ${ops.map(({ name, durable, live, background_only, schedules, polls }) => html`<a class="item" href=${`#/ops/${name}`} aria-current=${name === op.name ? "true" : null}>
        ${name}<small>${polls ? "polls" : schedules.length ? "scheduled" : durable ? "durable" : background_only ? "background" : live ? "live" : ""}</small>
      </a>`)}
    </nav>
    <${OpPage} key=${op.name} op=${op} live=${live} />
  </div>`;
}

/** @param {{op: Op, live: View["live"]}} props */
function OpPage({ op, live }) {
  const [outcome, setOutcome] = useState(/** @type {any} */ (null));
  const { busy, error, does } = useAction();
  const prefilled = pretty(op.input_example ?? (op.background_only ? {} : null));

  /** @type {(path: string, member: string, input: unknown) => Promise<void>} */
  async function run(path, member, input) {
    setOutcome(null);
    setOutcome(await api("POST", path, { op: op.name, member, input }));
  }
  const submit = does(({ member, input, background }) => {
    sessionStorage.setItem("member", member);
    return run(background || op.background_only ? "runs" : "calls", member, typed("input", input));
  });
  /** @param {{currentTarget: any}} event */
  function reset({ currentTarget }) {
    drafts.delete(op.name);
    currentTarget.form.elements.input.value = prefilled;
  }
  /** @param {{currentTarget: HTMLTextAreaElement}} event */
  const keep = ({ currentTarget }) => drafts.set(op.name, currentTarget.value);

  return html`<section>
    <h1>${op.name} ${op.language !== live.app.language && html`<small>${op.language}</small>`}</h1>
    ${op.description && html`<p class="hint">${op.description}</p>`}
    ${op.schedules.map(({ schedule, member, next_slot }) => html`<p class="row card">
      <code>${schedule}</code><span>${next_slot && html`next at <${Time} at=${next_slot} />`}</span>
      <button onClick=${does(() => run("runs", member, {}))}>Run now</button>
    </p>`)}
    ${op.polls?.map(({ template, member, next_poll, problem }) => html`<p class="row card">
      <span>Polls <code>${template}</code> as ${member}${next_poll && html`, next at <${Time} at=${next_poll} />`}</span>
    </p><${Alert} error=${problem ? { message: `The last poll failed: ${problem}` } : null} />`)}
    <form onSubmit=${submit}>
      <label>Input<textarea name="input" rows="8" spellcheck=${false} onInput=${keep} defaultValue=${drafts.get(op.name) ?? prefilled}></textarea></label>
      <div class="row">
        <label>Member<input name="member" required defaultValue=${sessionStorage.getItem("member") ?? "dev"} /></label>
        <button class="primary" aria-busy=${busy}>${op.background_only ? "Start" : "Run"}</button>
        <button type="button" onClick=${reset}>Reset input</button>
        ${!op.background_only && html`<label class="check"><input type="checkbox" name="background" />In the background</label>`}
      </div>
    </form>
    <${Alert} error=${error} />
    <div id="outcome" aria-live="polite">
      ${outcome && !outcome.status && html`<hr /><${RunPage} key=${outcome.id} live=${live} path=${outcome.id} />`}
      ${outcome?.status &&
      html`<hr />
        <p class="row"><${Status} of=${outcome.status} /><span>${duration(number(outcome.duration_ms))}</span><a href=${`#/runs/${outcome.id}`}>Open the run</a></p>
        ${outcome.error ? html`<${Alert} error=${outcome.error} />` : html`<${Json} title="Result" value=${outcome.result} />`}
        ${outcome.logs && html`<${Text} title="Logs" text=${outcome.logs} />`}`}
    </div>
  </section>`;
}
