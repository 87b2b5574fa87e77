import { href } from "../address.js";
import { usePages } from "../hooks.js";
import { Listing } from "../lists.js";
import { Table, Time, html } from "../parts.js";
import { Blobs, CapsuleFiles } from "./files.js";
import { Records } from "./records.js";

/** @import {View} from "../types.js" */

/** @param {View} props */
export function Data({ live, path, query }) {
  const places = [
    { path: "records", title: "Records", page: html`<${Records} live=${live} query=${query} />` },
    { path: "files", title: "Capsule files", page: html`<${CapsuleFiles} live=${live} />` },
    ...(live.app.blobs ? [{ path: "blobs", title: "Blobs", page: html`<${Blobs} live=${live} />` }] : []),
    ...live.app.channels.map((channel) => ({
      path: `collect/${encodeURIComponent(channel)}`, title: `Collect: ${channel}`, page: html`<${Submissions} key=${channel} live=${live} channel=${channel} />`,
    })),
  ];
  const current = places.find((place) => place.path === path) ?? places[0];
  return html`<div class="split">
    <nav class="list" aria-label="Data">
      ${places.map(({ path, title }) => html`<a href=${href(`data/${path}`)} aria-current=${path === current.path ? "true" : null}>${title}</a>`)}
    </nav>
    <section><h1>${current.title}</h1>${current.page}</section>
  </div>`;
}

/** @param {{live: View["live"], channel: string}} props */
function Submissions({ live, channel }) {
  const pages = usePages("submissions", { channel }, live.runs);
  /** @param {{id: string, member: string, created_at: string, payload: unknown}} submission */
  const row = ({ id, member, created_at, payload }) =>
    html`<tr key=${id}><td><${Time} at=${created_at} /></td><td>${member}</td><td class="wrap mono"><div>${JSON.stringify(payload)}</div></td></tr>`;
  const rows = pages.answer?.submissions.map(row);
  return html`<${Listing} pages=${pages} count=${rows?.length} empty="Nothing has been submitted yet.">
    <${Table} heads=${["Submitted", "Member", "Payload"]} rows=${rows} />
  <//>`;
}
