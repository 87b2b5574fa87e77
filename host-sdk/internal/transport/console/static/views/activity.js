// An op's calls, failures and latency, from the runs that all hosts have recorded.
import { href, withQuery } from "../address.js";
import { duration, html } from "../parts.js";

/** @import {OpStats, Stats, Tally} from "../types.js" */

export const WINDOWS = { "1h": "Hour", "24h": "Day", "7d": "Week" };

/**
 * A bar for each bucket, with a stronger one in front of it if there are two values.
 * @param {{stats: Stats, buckets: Tally[], values: (tally: Tally) => number[], describe: (tally: Tally) => string}} props
 */
function Bars({ stats, buckets, values, describe }) {
  const highest = Math.max(1, ...buckets.flatMap(values));
  const start = (/** @type {number} */ index) => Date.parse(stats.since) + index * stats.bucket_ms;
  const unknown = (Date.parse(stats.complete_since) - start(0)) / stats.bucket_ms;
  return html`<svg class="bars" viewBox=${`0 0 ${buckets.length} 100`} preserveAspectRatio="none" aria-hidden="true">
    <rect class="unknown" width=${unknown} height="100" />
    ${buckets.map((tally, index) => tally.calls > 0 && html`<g>
      <title>${new Date(start(index)).toLocaleString()}: ${describe(tally)}</title>
      ${values(tally).map((value) => {
        const height = value && Math.max(3, (100 * value) / highest);
        return html`<rect x=${index + 0.1} width="0.8" y=${100 - height} height=${height} />`;
      })}
    </g>`)}
  </svg>`;
}

/** @type {{title: string, status: string, values: (tally: Tally) => number[], describe: (tally: Tally) => string}[]} */
const CHARTS = [
  { title: "Calls", status: "call", values: ({ calls }) => [calls], describe: ({ calls }) => calls.toLocaleString() },
  {
    title: "Failures",
    status: "failed",
    values: ({ failures }) => [failures],
    describe: ({ calls, failures }) => `${failures.toLocaleString()} (${(failures / calls).toLocaleString([], { style: "percent", maximumSignificantDigits: 2 })})`,
  },
  { title: "Median; 95th percentile", status: "call", values: ({ p50_ms, p95_ms }) => [p95_ms, p50_ms], describe: ({ p50_ms, p95_ms }) => `${duration(p50_ms)}; ${duration(p95_ms)}` },
];

/** @param {{op: string, stats: Stats, own?: OpStats, window: string}} props */
export function Activity({ op, stats, own, window }) {
  return html`<section id="activity" aria-label="Activity">
    <p class="row spread">
      <span class="row tabs">${Object.entries(WINDOWS).map(([value, label]) => html`<a href=${withQuery({ window: value })} aria-current=${value === window ? "true" : null}>${label}</a>`)}</span>
      <span class="row"><a href=${href("runs", { op })}>Runs</a><a href=${href("runs", { op, status: "failed" })}>Failed</a><a href=${href("runs", { op, status: "timed_out" })}>Timed out</a><a href=${href("logs", { op })}>Logs</a></span>
    </p>
    ${own
      ? html`<div class="tiles">${CHARTS.map(({ title, status, values, describe }) => html`<figure class="card" data-status=${status}>
          <figcaption><small>${title}</small><strong>${describe(own.total)}</strong></figcaption>
          <${Bars} stats=${stats} buckets=${own.buckets} values=${values} describe=${describe} />
        </figure>`)}</div>`
      : html`<p class="hint">No run of it has finished in this time.</p>`}
    ${stats.complete_since !== stats.since &&
    html`<p class="hint">This counts from ${new Date(stats.complete_since).toLocaleString()}, because older runs are pruned (<code>host.keep_runs</code>).</p>`}
  </section>`;
}
