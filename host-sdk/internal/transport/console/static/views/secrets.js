import { useState } from "preact/hooks";
import { api } from "../api.js";
import { confirmed } from "../confirm.js";
import { useAction } from "../hooks.js";
import { Alert, Status, Table, html } from "../parts.js";

/** @import {View} from "../types.js" */

/**
 * Reads a file with nothing changed or replaced.
 * @param {File} file
 */
async function exactText(file) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(await file.arrayBuffer());
  } catch (cause) {
    throw new Error(`${file.name} cannot be read as UTF-8 text; store it as base64.`, { cause });
  }
}

/** @param {string} value Says enough for a person to notice a stray line break. */
function describe(value) {
  const lines = value.replace(/\n$/, "").split("\n").length;
  return `${value.length} characters${lines > 1 ? ` on ${lines} lines` : ""}${value.endsWith("\n") ? ", ending in a line break" : ""}`;
}

/** @param {View} props */
export function Secrets({ live }) {
  const { busy, error, does } = useAction();
  const [saved, setSaved] = useState({ name: "", description: "" });
  const [shown, setShown] = useState(false);
  const names = [...new Set([...live.app.secrets, ...live.secrets])].sort();
  const set = does(async (fields, form) => {
    setSaved({ name: "", description: "" });
    const [name, file] = [fields.name.trim(), /** @type {File} */ (new FormData(form).get("file"))];
    if (Boolean(file.name) === Boolean(fields.value)) throw new Error("Give either a value or a file.");
    const value = fields.value || (await exactText(file));
    await api("PUT", `secrets/${encodeURIComponent(name)}`, { value });
    form.reset();
    setShown(false);
    setSaved({ name, description: describe(value) });
  });
  /** @param {string} name */
  function row(name) {
    const isSet = live.secrets.includes(name);
    const remove = does(async () => {
      if (!(await confirmed(`Remove the secret ${name}? Its value cannot be brought back.`, "Remove"))) return;
      await api("DELETE", `secrets/${name}`);
      setSaved({ name: "", description: "" });
    });
    return html`<tr key=${name}>
      <td class="mono">${name}</td>
      <td><${Status} of=${!isSet ? "missing" : live.attention.secrets_problem ? "unreadable" : "set"} /></td>
      <td class="rest">${live.app.secrets.includes(name) ? "Yes" : "No"}</td>
      <td>${isSet && html`<button class="danger item" onClick=${remove}>Remove</button>`}</td>
    </tr>`;
  }
  return html`<h1>Secrets</h1>
    <p class="hint">A value can be replaced, but never read back. It may have several lines, as a key in PEM does; a file is stored byte for byte.</p>
    <form class="row card" autocomplete="off" onSubmit=${set}>
      <label>Name<input name="name" class="mono" list="names" required /></label>
      <datalist id="names">${names.map((name) => html`<option value=${name} />`)}</datalist>
      <label class="grow">Value<textarea name="value" class=${shown ? "growing" : "growing concealed"} rows="1" spellcheck=${false} autocapitalize="off" autocorrect=${false}></textarea></label>
      <label class="check"><input type="checkbox" checked=${shown} onChange=${() => setShown(!shown)} />Show</label>
      <label>Or a file<input type="file" name="file" /></label>
      <button class="primary" aria-busy=${busy}>Set</button>
    </form>
    <p class="said" role="status">${live.secrets.includes(saved.name) && `${saved.name} was set: ${saved.description}.`}</p>
    <${Alert} error=${error} />
    ${names.length ? html`<${Table} heads=${["Name", "State", "In the manifest", ""]} rows=${names.map(row)} />` : html`<p class="empty">The app has no secret.</p>`}`;
}
