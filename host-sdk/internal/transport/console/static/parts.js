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

/** @param {{action: {said?: unknown, error?: Error}}} props What the last action has come to. */
export const Feedback = ({ action: { said, error } }) => html`<p class="said" role="status">${said}</p><${Alert} error=${error} />`;

/** @param {string} name It is quoted as in JSON if it holds what would not be seen, such as a line break. */
export const visible = (name) => (/\p{Cc}|^"/u.test(name) ? JSON.stringify(name) : name);

/**
 * @param {string} name
 * @param {string} text
 */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** @param {{title?: string, text: string}} props */
export function Text({ title, text }) {
  return html`<div class="text">
    ${title && html`<h3>${title}</h3>`}
    <pre tabindex="0" aria-label=${title}>${text.slice(0, SHOWN_CHARS)}</pre>
    ${text.length > SHOWN_CHARS &&
    html`<p class="hint">This is the start of ${text.length.toLocaleString()} characters. <button type="button" onClick=${() => download(`${title ?? "value"}.txt`, text)}>Download all</button></p>`}
  </div>`;
}

/** @param {{title?: string, value: unknown}} props */
export const Json = ({ title, value }) => html`<${Text} title=${title} text=${useMemo(() => pretty(value), [value])} />`;

/** @param {{title?: string, request: Request}} props */
export function RequestText({ title, request: { method, url, headers, body } }) {
  const lines = [`${method} ${url}`, ...Object.entries(headers ?? {}).map((header) => header.join(": ")), ...(body ? ["", body] : [])];
  return html`<${Text} title=${title} text=${lines.join("\n")} />`;
}

/** @param {{heads: string[], rows?: unknown[], class?: string}} props */
export const Table = ({ heads, rows, class: kind }) =>
  html`<div class="scroll">
    <table class=${kind}>
      <thead><tr>${heads.map((head) => html`<th scope="col">${head}</th>`)}</tr></thead>
      <tbody>${rows}</tbody>
    </table>
  </div>`;

/** @param {{facts: Record<string, unknown>}} props */
export const Facts = ({ facts }) =>
  html`<dl class="facts">${Object.entries(facts).map(([name, value]) => (value ? html`<div><dt>${name}</dt><dd>${value}</dd></div>` : null))}</dl>`;

/** @param {{label: string, name: string, options: string[], blank?: string, chosen: string}} props The chosen one is always an option. */
export const Choice = ({ label, name, options, blank, chosen }) =>
  html`<label>${label}<select name=${name}>
    ${blank && html`<option value="">${blank}</option>`}
    ${[...new Set([...options, chosen])].filter(Boolean).map((option) => html`<option key=${option} value=${option}>${option}</option>`)}
  </select></label>`;
