import { useState } from "preact/hooks";
import { api, at } from "../api.js";
import { useAction, usePages } from "../hooks.js";
import { Alert, Pager, Table, Time, html } from "../parts.js";

/** @import {BlobInfo, View} from "../types.js" */

/** @param {View} props */
export function Blobs({ live }) {
  const [changes, setChanges] = useState(0);
  const pages = usePages("blobs?", live.runs, changes);
  const { busy, error, does } = useAction();
  const upload = does(async ({ member }, form) => {
    const file = /** @type {File} */ (new FormData(form).get("file"));
    await api("POST", at("blobs", { member, name: file.name }), file);
    form.reset();
    setChanges(changes + 1);
  });
  /** @param {BlobInfo} blob */
  const remove = ({ id, name }) =>
    does(async () => {
      if (!confirm(`Delete ${name || id}? Links to it will stop working.`)) return;
      await api("DELETE", `blobs/${id}`);
      setChanges(changes + 1);
    });
  /** @param {BlobInfo} blob */
  const row = (blob) =>
    html`<tr key=${blob.id}>
      <td><${Time} at=${blob.created_at} /></td>
      <td>${blob.member}</td>
      <td class="rest"><a class="item" download href=${`api/blobs/${blob.id}`}>${blob.name || "(no name)"}</a></td>
      <td class="mono">${blob.id}</td>
      <td>${blob.content_type.split(";")[0]}</td>
      <td>${blob.size_bytes.toLocaleString()} bytes</td>
      <td>${blob.provenance ? html`<a href=${`#/runs/${blob.provenance.run}`}>a run</a>` : "an upload"}</td>
      <td><button class="danger" onClick=${remove(blob)}>Delete</button></td>
    </tr>`;
  return html`<form id="upload" class="row" onSubmit=${upload}>
      <label class="grow">File<input type="file" name="file" required /></label>
      <label>Member<input name="member" size="10" required defaultValue="dev" /></label>
      <button aria-busy=${busy}>Upload</button>
    </form>
    <${Alert} error=${error ?? pages.error} />
    <${Table} heads=${["Stored", "Member", "Name", "Id", "Type", "Size", "From", ""]} empty="No file has been stored yet." rows=${pages.answer?.blobs.map(row)} />
    <${Pager} pages=${pages} />`;
}
