// Capsule files and blobs.
import { runHref } from "../address.js";
import { api, at } from "../api.js";
import { confirmed } from "../confirm.js";
import { useAction, usePages } from "../hooks.js";
import { Filters, Listing, filtersOf } from "../lists.js";
import { Feedback, Table, Time, html, visible } from "../parts.js";

/** @import {BlobInfo, View} from "../types.js" */

/** @param {{label: string, filters: Record<string, string>, reload: () => void}} props */
const FileFilters = ({ label, filters, reload }) =>
  html`<${Filters} values=${filters} reload=${reload}>
    <label class="grow">${label}<input name="prefix" class="search" /></label>
    <label>Member<input name="member" size="10" placeholder="anyone" /></label>
    <button>Filter</button>
  <//>`;

/** @param {View} props */
export function CapsuleFiles({ live }) {
  const filters = filtersOf("prefix", "member");
  const pages = usePages("files", filters, live.runs);
  /** @param {{member: string, path: string, size_bytes: number}} file */
  const row = ({ member, path, size_bytes }) =>
    html`<tr key=${`${member}/${path}`}>
      <td>${member}</td>
      <td class="rest"><a class="item" download href=${at("api/file", { member, path })}>${visible(path)}</a></td>
      <td>${size_bytes.toLocaleString()} bytes</td>
    </tr>`;
  const rows = pages.answer?.files.map(row);
  return html`<${FileFilters} label="Path begins with" filters=${filters} reload=${pages.reload} />
    <${Listing} pages=${pages} count=${rows?.length} filters=${filters} empty="No op has written a file yet.">
      <${Table} heads=${["Member", "Path", "Size"]} rows=${rows} />
    <//>`;
}

/** @param {View} props */
export function Blobs({ live }) {
  const filters = filtersOf("prefix", "member");
  const pages = usePages("blobs", filters, live.runs);
  const action = useAction();
  const upload = action.does(async ({ member }, form) => {
    const file = /** @type {File} */ (new FormData(form).get("file"));
    await api("POST", at("blobs", { member, name: file.name }), file);
    form.reset();
    pages.reload();
    return `${file.name} was stored.`;
  });
  /** @param {BlobInfo} blob */
  const remove = ({ id, name }) =>
    action.does(async () => {
      if (!(await confirmed(`Delete ${name || id}? Links to it will stop working.`, "Delete"))) return "";
      await api("DELETE", `blobs/${id}`);
      pages.reload();
      return `${name || id} was deleted.`;
    });
  /** @param {BlobInfo} blob */
  const row = (blob) =>
    html`<tr key=${blob.id}>
      <td class="rest"><a class="item" download href=${`api/blobs/${blob.id}`}>${visible(blob.name) || "(no name)"}</a><br /><small class="mono">${blob.id}</small></td>
      <td><${Time} at=${blob.created_at} /></td>
      <td>${blob.member}</td>
      <td>${blob.content_type.split(";")[0]}</td>
      <td>${blob.size_bytes.toLocaleString()} bytes</td>
      <td>${blob.provenance ? html`<a href=${runHref(blob.provenance.run)}>a run</a>` : "an upload"}</td>
      <td><button class="danger" onClick=${remove(blob)}>Delete</button></td>
    </tr>`;
  const rows = pages.answer?.blobs.map(row);
  return html`<form id="upload" class="row card" onSubmit=${upload}>
      <label class="grow">File<input type="file" name="file" required /></label>
      <label>Owner<input name="member" size="10" required defaultValue="dev" /></label>
      <button aria-busy=${action.busy}>Upload</button>
    </form>
    <${Feedback} action=${action} />
    <${FileFilters} label="Name begins with" filters=${filters} reload=${pages.reload} />
    <${Listing} pages=${pages} count=${rows?.length} filters=${filters} empty="No file has been stored yet.">
      <${Table} heads=${["Name", "Stored", "Member", "Type", "Size", "From", ""]} rows=${rows} />
    <//>`;
}
