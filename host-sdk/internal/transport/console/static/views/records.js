import { useState } from "preact/hooks";
import { href, withQuery } from "../address.js";
import { draftKeys } from "../drafts.js";
import { useGet, usePages } from "../hooks.js";
import { Filters, Listing, filtersOf } from "../lists.js";
import { Alert, Choice, Table, html, visible } from "../parts.js";
import { DRAFT, Editor, describePlace } from "./editor.js";

/** @import {Place, Stored, View} from "../types.js" */

const PREVIEW_CHARS = 300;

/** @param {Pick<View, "live" | "query">} props */
export function Records({ live, query }) {
  const { answer, error } = useGet("collections");
  if (!answer) return html`<${Alert} error=${error} />`;
  /** @type {Place[]} */
  const stored = answer.collections;
  const names = [...new Set([...live.app.collections, ...stored.map((place) => place.collection)])];
  if (!names.length) return html`<p class="empty">No record is stored, and the manifest declares no collection.</p>`;
  const first = stored[0] ?? { collection: names[0], member: live.app.scopes.includes("global") ? "" : "dev" };
  const { collection, member = "" } = query.collection ? query : first;
  const members = [...new Set(stored.map((place) => place.member))].filter(Boolean);
  return html`<${Browser} live=${live} query=${query} place=${{ collection, member }} names=${names} members=${members} />`;
}

/** @param {Pick<View, "live" | "query"> & {place: Place, names: string[], members: string[]}} props */
function Browser({ live, query, place, names, members }) {
  const filters = filtersOf("where", "range", "prefix");
  const asked = { ...place, ...filters, sort: query.sort ?? "" };
  const pages = usePages("records", asked, live.runs);
  const [said, say] = useState("");
  const isEditing = Boolean(query.edit || query.new);

  /** @param {Record<string, string>} fields */
  const toQuery = ({ scope, member, ...rest }) => ({ ...rest, member: scope === "global" ? "" : member || members[0] || "dev", edit: "", new: "" });
  /** @param {string} message */
  function changed(message) {
    say(message);
    pages.reload();
  }
  /** @param {Stored} record */
  const row = (record) =>
    html`<tr key=${record.id}>
      <td><a class="item id" href=${withQuery({ collection: record.collection, member: record.member, edit: record.id, new: "" })}>${visible(record.id)}</a></td>
      <td>${record.version}</td>
      <td class="rest mono">${JSON.stringify(record.data).slice(0, PREVIEW_CHARS)}</td>
    </tr>`;
  const rows = pages.answer?.records.map(row);
  return html`
    <${Filters} values=${{ ...asked, scope: place.member ? "installation" : "global" }} toQuery=${toQuery} reload=${pages.reload}>
      <${Choice} label="Collection" name="collection" chosen=${place.collection} options=${names} />
      <label>Scope<select name="scope"><option value="global">Global</option><option value="installation">A member's</option></select></label>
      <label hidden=${!place.member}>Member<input name="member" list="members" size="10" /></label>
      <datalist id="members">${members.map((member) => html`<option value=${member} />`)}</datalist>
      <label class="grow">Where<input name="where" class="mono search" placeholder='{"done": true}' /></label>
      <label>Range<input name="range" class="mono" size="18" placeholder='{"price": {"gt": 5}}' /></label>
      <label>Id prefix<input name="prefix" class="mono" size="8" /></label>
      <label>Sort<input name="sort" class="mono" size="8" placeholder="-field" /></label>
      <button>Query</button>
      <a id="new" class="button" href=${withQuery({ ...place, edit: "", new: "record" })}>New</a>
    <//>
    ${pages.answer?.warning && html`<p class="card notice">${pages.answer.warning}</p>`}
    ${isEditing ? html`<${Editor} key=${JSON.stringify([place, query.edit])} place=${place} id=${query.edit ?? ""} say=${say} changed=${changed} />` : html`<${Unsaved} />`}
    <p class="said" role="status">${said}</p>
    <${Listing} pages=${pages} count=${rows?.length} filters=${filters} empty=${`There is no record in ${describePlace(place)}.`}>
      <${Table} heads=${["Id", "Version", "Data"]} rows=${rows} />
    <//>`;
}

/** Leads back to the edits that were left. */
function Unsaved() {
  return draftKeys(DRAFT).map((key) => {
    const [collection, member, id] = JSON.parse(key.slice(DRAFT.length));
    const target = href("data/records", { collection, member, edit: id, new: id ? "" : "record" });
    return html`<p class="card notice unsaved">Not saved yet: <a href=${target}>${id ? visible(id) : "a new record"}</a> in ${describePlace({ collection, member })}.</p>`;
  });
}
