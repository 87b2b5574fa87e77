// Sends a signal to a durable run, and lists those that it has not taken.
import { useState } from "preact/hooks";
import { api, typed } from "../api.js";
import { useAction } from "../hooks.js";
import { Feedback, Table, Time, html, visible } from "../parts.js";

/** @import {Run} from "../types.js" */

const PREVIEW_CHARS = 300;

/** @param {{run: Run, isDurable: boolean}} props */
export function Signals({ run, isDurable }) {
  const action = useAction();
  const awaited = run.steps.filter((step) => step.kind === "wait" && step.status === "waiting" && !step.outcome).map((step) => step.name);
  // The name follows what the run waits for, but not while someone is filling in the form.
  const [heldName, holdName] = useState(/** @type {string | null} */ (null));
  const suggested = heldName ?? visible(awaited[0] ?? "");
  const send = action.does(async (fields, form) => {
    const name = awaited.find((name) => visible(name) === fields.name) ?? fields.name;
    await api("POST", `runs/${run.id}/signals/${encodeURIComponent(name)}`, { payload: typed("payload", fields.payload) });
    // Another Enter must not send the same payload to the next wait.
    form.reset();
    holdName(null);
    form.closest("section")?.focus();
    return `Sent ${visible(name)}. ${awaited.includes(name) ? "The run was waiting for it." : "The run is not waiting for it now, so it is kept for a later wait."}`;
  });
  const rows = run.signals.map(({ name, sent_at, payload }) => html`<tr>
    <td>${visible(name)}</td><td><${Time} at=${sent_at} /></td><td class="rest mono">${JSON.stringify(payload).slice(0, PREVIEW_CHARS)}</td>
  </tr>`);
  return html`<section id="signals" tabindex="-1">
    ${isDurable && !run.finished_at && !run.stopping &&
    html`<form id="signal" class="row card" onSubmit=${send} onInput=${() => holdName(suggested)}>
      <label>Signal<input name="name" list="awaited" required defaultValue=${suggested} /></label>
      <datalist id="awaited">${awaited.map((name) => html`<option value=${visible(name)} />`)}</datalist>
      <label class="grow">Payload<input name="payload" class="mono" defaultValue="{}" /></label>
      <button aria-busy=${action.busy}>Send</button>
    </form>`}
    <${Feedback} action=${action} />
    ${rows.length > 0 && html`<h3>${run.finished_at ? "Signals that it never took" : "Pending signals"}</h3><${Table} heads=${["Signal", "Sent", "Payload"]} rows=${rows} />`}
  </section>`;
}
