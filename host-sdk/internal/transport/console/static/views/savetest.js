// Makes a test case of a run, which replays its host calls and expects its outcome.
import { useEffect, useRef } from "preact/hooks";
import { api, request } from "../api.js";
import { useAction } from "../hooks.js";
import { Feedback, download, html } from "../parts.js";

/** @import {Run} from "../types.js" */

/** @param {Run} run */
export const canBeTest = (run) => ["completed", "failed", "timed_out"].includes(run.status);

/** @param {{run: Run, isRelease: boolean}} props A release has no folder to save in. */
export function SaveTest({ run, isRelease }) {
  const action = useAction();
  const field = useRef(/** @type {HTMLInputElement | null} */ (null));
  useEffect(() => field.current?.select(), []);
  const save = action.does(async ({ name }) => {
    const { path } = await api("POST", `runs/${run.id}/test`, { name: name.trim() });
    return html`Saved <code>${path}</code>. Run it with <code>tierhost test</code>.`;
  });
  const fetchCase = action.does(async ({ name }) => {
    download(`${name.trim().replace(/\.json$/, "") || run.id}.json`, (await request("GET", `runs/${run.id}/test`)).text);
    return html`Put the file in the app's <code>tests</code> folder, and run <code>tierhost test</code>.`;
  });
  return html`<form id="test" class="card" onSubmit=${isRelease ? fetchCase : save}>
    <p class="hint">
      The case holds this run's data, so read it before you commit it.
      ${run.status !== "completed" && html` It expects this failure. After a fix, <code>tierhost runs replay ${run.id} --accept</code> saves one that expects the new outcome.`}
    </p>
    <div class="row">
      <label class="grow">Name<input name="name" ref=${field} defaultValue=${`${run.op}-${run.id.slice(-6)}`} /></label>
      ${!isRelease && html`<button class="primary" aria-busy=${action.busy}>Save in tests/</button>`}
      <button type=${isRelease ? "submit" : "button"} onClick=${fetchCase}>Download</button>
    </div>
    <${Feedback} action=${action} />
  </form>`;
}
