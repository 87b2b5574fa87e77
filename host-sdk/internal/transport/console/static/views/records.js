import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { api, at, keepsNumbers, typed } from "../api.js";
import { useAction, useGet, usePages } from "../hooks.js";
import { Alert, Choice, Json, Pager, Table, Text, html, pretty } from "../parts.js";

/** @import {Stored, View} from "../types.js" */
/** @typedef {{collection: string, member: string}} Place */

const PREVIEW_CHARS = 300;
// A browser takes seconds to lay out a longer text in a field.
const EDITABLE_CHARS = 100_000;
const ABSENT = { collection: "", id: "", version: 0, data: {} };

/** @type {Place & {where: string, range: string, prefix: string, sort: string} | undefined} It outlives the view. */
let lastQuery;

/** @param {View} props */
export function Records({ live }) {
  const { answer } = useGet("collections");
  if (!answer) return null;
  /** @type {Place[]} */
  const stored = answer.collections;
  const names = [...new Set([...live.app.collections, ...stored.map((place) => place.collection)])];
  if (!names.length) return html`<p class="empty">The manifest declares no collection.</p>`;
  const first = stored[0] ?? { collection: names[0], member: live.app.scopes.includes("global") ? "" : "dev" };
  return html`<${Browser} live=${live} names=${names} members=${[...new Set(stored.map((place) => place.member))].filter(Boolean)} first=${first} />`;
}

/** @param {{live: View["live"], names: string[], members: string[], first: Place}} props */
function Browser({ live, names, members, first }) {
  const [query, setQuery] = useState(lastQuery ?? { collection: first.collection, member: first.member, where: "", range: "", prefix: "", sort: "" });
  const place = { collection: query.collection, member: query.member };
  const [editing, setEditing] = useState(/** @type {{place: Place, record: Stored} | null} */ (null));
  const pages = usePages(at("records", query), editing, live.runs);
  const search = useAction().does((fields) => setQuery((lastQuery = { ...query, ...fields })));
  /** @param {Stored} record */
  const row = (record) =>
    html`<tr key=${record.id}>
      <td><button class="item link" onClick=${() => setEditing({ place: { collection: record.collection, member: record.member ?? "" }, record })}>${record.id}</button></td>
      <td>${record.version}</td>
      <td class="rest mono">${JSON.stringify(record.data).slice(0, PREVIEW_CHARS)}</td>
    </tr>`;
  return html`
    <form id="query" class="row" onSubmit=${search} onChange=${search}>
      <${Choice} label="Collection" name="collection" value=${query.collection} options=${names} />
      <label>Member<input name="member" list="members" size="10" placeholder="global" defaultValue=${query.member} /></label>
      <datalist id="members">${members.map((member) => html`<option value=${member} />`)}</datalist>
      <label class="grow">Where<input name="where" class="mono" defaultValue=${query.where} placeholder='{"done": true}' /></label>
      <label>Range<input name="range" class="mono" defaultValue=${query.range} size="18" placeholder='{"price": {"gt": 5}}' /></label>
      <label>Id prefix<input name="prefix" class="mono" defaultValue=${query.prefix} size="8" /></label>
      <label>Sort<input name="sort" class="mono" defaultValue=${query.sort} size="10" placeholder="-field" /></label>
      <button>Query</button>
      <button type="button" id="new" onClick=${() => setEditing({ place, record: ABSENT })}>New</button>
    </form>
    <${Alert} error=${pages.error} />
    ${pages.answer?.warning && html`<p class="card notice">${pages.answer.warning}</p>`}
    ${editing && html`<${Editor} key=${editing} ...${editing} close=${() => setEditing(null)} />`}
    <${Table} heads=${["Id", "Version", "Data"]} empty="No record matches." rows=${pages.answer?.records.map(row)} />
    <${Pager} pages=${pages} />`;
}

/** @param {{place: Place, record: Stored, close: () => void}} props */
function Editor({ place, record, close }) {
  const [theirs, setTheirs] = useState(/** @type {Stored | null} */ (null));
  const [deleting, setDeleting] = useState(false);
  const { error, does } = useAction();
  const form = useRef(/** @type {HTMLFormElement | null} */ (null));
  const text = useMemo(() => pretty(record.data), []);
  const editable = text.length <= EDITABLE_CHARS;
  useEffect(() => {
    const opener = /** @type {HTMLElement} */ (document.activeElement);
    /** @type {HTMLElement} */ (form.current?.querySelector(record.id ? "textarea, pre" : "input"))?.focus();
    return () => opener.focus();
  }, []);

  /** @type {(method: string, id: string, body: object) => Promise<void>} */
  async function write(method, id, body) {
    const path = at("record", { ...place, id });
    try {
      await api(method, path, { ...body, version: (theirs?.id === id ? theirs : record).version });
      close();
    } catch (error) {
      if (/** @type {{code?: string}} */ (error).code !== "version_conflict") throw error;
      setTheirs({ ...(await api("GET", path).catch(() => ABSENT)), id });
    }
  }
  const remove = does(() => (deleting ? write("DELETE", record.id, {}) : setDeleting(true)));
  return html`<form id="editor" class="card" ref=${form} onSubmit=${does(({ id, data }) => editable && write("PUT", id, { data: typed("data", data) }))}>
    <label>Id in ${place.collection} (${place.member || "global"})<input name="id" required readonly=${Boolean(record.id)} defaultValue=${record.id} /></label>
    ${editable
      ? html`<label>Data<textarea name="data" rows="8" spellcheck=${false} defaultValue=${text}></textarea></label>`
      : html`<${Text} text=${text} /><p class="hint">It is too large to edit here; use <code>tierhost records put</code>.</p>`}
    ${!keepsNumbers && html`<p class="alert">This browser rounds numbers of over 15 digits, and would save them rounded.</p>`}
    ${theirs &&
    html`<div class="card notice" role="alert">
      <p><strong>Version conflict.</strong> Nothing was changed: the record ${theirs.version ? `is now at version ${theirs.version}, as below` : "has been deleted"}. Do it again to overwrite that.</p>
      ${theirs.version > 0 && html`<${Json} value=${theirs.data} />`}
    </div>`}
    <${Alert} error=${error} />
    <div class="row">
      <button class="primary" disabled=${!editable}>Save</button>
      <button type="button" onClick=${close}>Close</button>
      ${record.id && html`<button type="button" class="danger" onClick=${remove}>${deleting ? "Really delete" : "Delete"}</button>`}
    </div>
  </form>`;
}
