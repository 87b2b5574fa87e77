import { useState } from "preact/hooks";
import { api } from "../api.js";
import { useAction } from "../hooks.js";
import { Alert, Status, Table, html } from "../parts.js";

/** @import {View} from "../types.js" */

/** @param {View} props */
export function Secrets({ live }) {
  const { error, does } = useAction();
  const [removing, setRemoving] = useState("");
  const [saved, setSaved] = useState("");
  const names = [...new Set([...live.app.secrets, ...live.secrets])].sort();
  const set = does(async ({ name, value }, form) => {
    await api("PUT", `secrets/${encodeURIComponent(name)}`, { value });
    form.reset();
    setSaved(name);
  });
  /** @param {string} name */
  function row(name) {
    const isSet = live.secrets.includes(name);
    const remove = does(async () => (removing === name ? api("DELETE", `secrets/${name}`).then(() => setRemoving("")) : setRemoving(name)));
    return html`<tr key=${name}>
      <td class="mono">${name}</td>
      <td><${Status} of=${isSet ? "set" : "missing"} /></td>
      <td class="rest">${live.app.secrets.includes(name) ? "Yes" : "No"}</td>
      <td>${isSet && html`<button class="danger item" onClick=${remove}>${removing === name ? "Really remove" : "Remove"}</button>`}</td>
    </tr>`;
  }
  return html`<h1>Secrets</h1>
    <p class="hint">A value can be replaced, but never read back.</p>
    <form class="row card" autocomplete="off" onSubmit=${set}>
      <label>Name<input name="name" class="mono" list="names" required /></label>
      <datalist id="names">${names.map((name) => html`<option value=${name} />`)}</datalist>
      <label class="grow">Value<input name="value" type="password" autocomplete="new-password" required /></label>
      <button class="primary">Set</button>
    </form>
    <p class="hint" role="status">${saved && `${saved} was set.`}</p>
    <${Alert} error=${error} />
    <${Table} heads=${["Name", "State", "In the manifest", ""]} empty="The app has no secret." rows=${names.map(row)} />`;
}
