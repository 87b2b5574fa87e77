// The small pieces that every view is made of. Preact puts each value into the page as text.
import htm from "htm";
import { h } from "preact";
import { useMemo } from "preact/hooks";

/** @import {Request} from "./types.js" */

export const html = htm.bind(h);

// A browser takes seconds to lay out megabytes.
const SHOWN_CHARS = 20_000;

/** @param {unknown} value */
export const pretty = (value) => JSON.stringify(value ?? null, null, 2);

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${ms.toFixed(ms < 10 && ms % 1 ? 1 : 0)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  return ms < 3_600_000 ? `${(ms / 60_000).toFixed(1)} min` : `${(ms / 3_600_000).toFixed(1)} h`;
}

/** @param {{at: string}} props */
export function Time({ at }) {
  const date = new Date(at);
  const today = date.toDateString() === new Date().toDateString();
  return html`<time datetime=${at} title=${date.toLocaleString()}>${today ? date.toLocaleTimeString() : date.toLocaleString()}</time>`;
}

/** @param {{of: string}} props */
export const Status = ({ of }) => html`<span class="status" data-status=${of}>${of.replace("_", " ")}</span>`;

/** @param {{error?: {message: string, code?: string, status?: number, data?: unknown} | null}} props Only an AppError has a status. */
export function Alert({ error }) {
  const appError = error?.status && `${error.status} ${error.code}: ${error.message}\ndata: ${pretty(error.data).slice(0, SHOWN_CHARS)}`;
  return error && html`<pre class="alert" role="alert">${appError || error.message}</pre>`;
}

/** @param {{title?: string, text: string}} props */
export function Text({ title, text }) {
  function download() {
    const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
    Object.assign(document.createElement("a"), { href, download: `${title ?? "value"}.txt` }).click();
    URL.revokeObjectURL(href);
  }
  return html`<div class="text">
    ${title && html`<h3>${title}</h3>`}
    <pre tabindex="0" aria-label=${title}>${text.slice(0, SHOWN_CHARS)}</pre>
    ${text.length > SHOWN_CHARS &&
    html`<p class="hint">This is the start of ${text.length.toLocaleString()} characters. <button type="button" onClick=${download}>Download all</button></p>`}
  </div>`;
}

/** @param {{title?: string, value: unknown}} props */
export const Json = ({ title, value }) => html`<${Text} title=${title} text=${useMemo(() => pretty(value), [value])} />`;

/** @param {{title?: string, request: Request}} props */
export function RequestText({ title, request: { method, url, headers, body } }) {
  const lines = [`${method} ${url}`, ...Object.entries(headers ?? {}).map((header) => header.join(": ")), ...(body ? ["", body] : [])];
  return html`<${Text} title=${title} text=${lines.join("\n")} />`;
}

/** @param {{heads: string[], empty?: string, rows?: unknown[]}} props Without rows, it is still loading. */
export function Table({ heads, empty, rows }) {
  if (!rows?.length) return rows && html`<p class="empty">${empty}</p>`;
  return html`<div class="scroll">
    <table>
      <thead><tr>${heads.map((head) => html`<th scope="col">${head}</th>`)}</tr></thead>
      <tbody>${rows}</tbody>
    </table>
  </div>`;
}

/** @param {{pages: {back?: () => void, forward?: () => void}}} props */
export const Pager = ({ pages: { back, forward } }) =>
  (back || forward) &&
  html`<p class="row"><button disabled=${!back} onClick=${back}>Previous page</button><button disabled=${!forward} onClick=${forward}>Next page</button></p>`;

/** @param {{facts: Record<string, unknown>}} props */
export const Facts = ({ facts }) =>
  html`<dl class="facts">${Object.entries(facts).map(([name, value]) => (value ? html`<div><dt>${name}</dt><dd>${value}</dd></div>` : null))}</dl>`;

/** @param {{label: string, name: string, options: string[], blank?: string, value?: string}} props */
export const Choice = ({ label, name, options, blank, value }) =>
  html`<label>${label}<select name=${name} value=${value}>
    ${blank && html`<option value="">${blank}</option>`}
    ${options.map((option) => html`<option key=${option} value=${option}>${option}</option>`)}
  </select></label>`;
