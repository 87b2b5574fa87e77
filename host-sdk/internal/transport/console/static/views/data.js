import { at } from "../api.js";
import { usePages } from "../hooks.js";
import { Alert, Pager, Table, Time, html } from "../parts.js";
import { Blobs } from "./blobs.js";
import { Records } from "./records.js";

/** @import {View} from "../types.js" */

/** @param {View} props */
export function Data({ live, path }) {
  const places = [
    { href: "records", title: "Records", page: html`<${Records} live=${live} />` },
    { href: "files", title: "Capsule files", page: html`<${Files} live=${live} />` },
    ...(live.app.blobs ? [{ href: "blobs", title: "Blobs", page: html`<${Blobs} live=${live} />` }] : []),
    ...live.app.channels.map((channel) => ({
      href: `collect/${encodeURIComponent(channel)}`, title: `Collect: ${channel}`, page: html`<${Submissions} key=${channel} live=${live} path=${channel} />`,
    })),
  ];
  const current = places.find(({ href }) => href === path) ?? places[0];
  return html`<div class="split">
    <nav class="list" aria-label="Data">
      ${places.map(({ href, title }) => html`<a href=${`#/data/${href}`} aria-current=${href === current.href ? "true" : null}>${title}</a>`)}
    </nav>
    <section><h1>${current.title}</h1>${current.page}</section>
  </div>`;
}

/** @param {View} props */
function Files({ live }) {
  const pages = usePages("files?", live.runs);
  /** @param {{member: string, path: string, size_bytes: number}} file */
  const row = ({ member, path, size_bytes }) =>
    html`<tr><td>${member}</td><td class="rest"><a class="item" download href=${at("api/file", { member, path })}>${path}</a></td><td>${size_bytes.toLocaleString()} bytes</td></tr>`;
  return html`<${Alert} error=${pages.error} />
    <${Table} heads=${["Member", "Path", "Size"]} empty="No op has written a file yet." rows=${pages.answer?.files.map(row)} />
    <${Pager} pages=${pages} />`;
}

/** @param {View} props */
function Submissions({ live, path }) {
  const pages = usePages(at("submissions", { channel: path }), live.runs);
  /** @param {{id: string, member: string, created_at: string, payload: unknown}} submission */
  const row = ({ id, member, created_at, payload }) =>
    html`<tr key=${id}><td><${Time} at=${created_at} /></td><td>${member}</td><td class="wrap mono"><div>${JSON.stringify(payload)}</div></td></tr>`;
  return html`<${Alert} error=${pages.error} />
    <${Table} heads=${["Submitted", "Member", "Payload"]} empty="Nothing has been submitted yet." rows=${pages.answer?.submissions.map(row)} />
    <${Pager} pages=${pages} />`;
}
