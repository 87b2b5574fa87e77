import { href, runHref } from "../address.js";
import { usePages } from "../hooks.js";
import { Filters, Listing, filtersOf } from "../lists.js";
import { Choice, html } from "../parts.js";
import { RunPage } from "./run.js";
import { RunTable } from "./runtable.js";

/** @import {View} from "../types.js" */

const STATUSES = ["queued", "running", "waiting", "needs_review", "completed", "failed", "timed_out", "cancelled", "interrupted"];
const PAGE_RUNS = 100;

// A field has the local time. The address has UTC, so that a link means the same everywhere.
/** @param {string} local */
const toUtc = (local) => (Date.parse(local) ? new Date(local).toISOString() : "");

/** @param {string} utc */
function toLocal(utc) {
  const date = new Date(utc);
  return date.getTime() ? new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 19).replace(/:00$/, "") : "";
}

/** @param {View} props */
export const Runs = ({ live, path }) => (path ? html`<${RunPage} key=${path} live=${live} id=${path} />` : html`<${RunList} live=${live} />`);

/** @param {Pick<View, "live">} props */
function RunList({ live }) {
  const filters = filtersOf("q", "op", "status", "member", "since", "until", "parent");
  const pages = usePages("runs", { ...filters, limit: String(PAGE_RUNS) }, live.runs);
  const inReview = live.attention.needs_review;
  const toQuery = (/** @type {Record<string, string>} */ fields) => ({ ...fields, member: fields.member.trim(), since: toUtc(fields.since), until: toUtc(fields.until) });
  return html`<h1>Runs ${filters.parent && html`<small>that <a href=${runHref(filters.parent)}>one run</a> has started</small>`}</h1>
    ${inReview > 0 && filters.status !== "needs_review" &&
    html`<p class="card notice"><a href=${href("runs", { status: "needs_review" })}>${inReview === 1 ? "1 run needs" : `${inReview} runs need`} review.</a></p>`}
    <${Filters} values=${{ ...filters, since: toLocal(filters.since), until: toLocal(filters.until) }} toQuery=${toQuery} reload=${pages.reload}>
      <label class="grow">Input, result or error<input name="q" class="search" placeholder="any text" /></label>
      <${Choice} label="Op" name="op" blank="All" chosen=${filters.op} options=${live.app.ops.map((op) => op.name)} />
      <${Choice} label="Status" name="status" blank="All" chosen=${filters.status} options=${STATUSES} />
      <label>Member<input name="member" size="10" placeholder="anyone" /></label>
      <label>Since<input name="since" type="datetime-local" step="any" /></label>
      <label>Until<input name="until" type="datetime-local" step="any" /></label>
      <button>Search</button>
    <//>
    <${Listing} pages=${pages} count=${pages.answer?.runs.length} filters=${filters} empty="No op has run yet.">
      <${RunTable} runs=${pages.answer?.runs} />
    <//>`;
}
