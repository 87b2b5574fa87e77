import { api } from "../api.js";
import { useAction } from "../hooks.js";
import { Alert, Facts, Status, duration, html } from "../parts.js";

/** @import {Sample, View} from "../types.js" */

const FEWEST_COLUMNS = 60;

/** @param {import("../types.js").Rewinds} rewinds */
const describeRewinds = ({ rewound, discarded, reasons: [commonest] }) =>
  `${rewound} of ${rewound + discarded} calls${commonest ? `; ${commonest.calls} ${commonest.reason}` : ""}`;

/** @param {View} props */
export function Tiers({ live }) {
  const { busy, error, does } = useAction();
  const languages = new Map(live.app.ops.map(({ name, language }) => [name, language]));
  const callsOf = (/** @type {string} */ language) => live.calls.filter(({ op }) => languages.get(op) === language);
  return html`
    <div class="row spread">
      <h1>Tiers</h1>
      <button id="reload" aria-busy=${busy} onClick=${does(() => api("POST", "tiers/reload"))}>${busy ? "Reloading…" : "Reload"}</button>
    </div>
    <${Alert} error=${error} />
    ${[...live.tiers].sort((a, b) => Number(b.needed) - Number(a.needed)).map((tier) => html`<section class="card" key=${tier.name}>
      <h2>${tier.name} <${Status} of=${tier.state} /></h2>
      <${Facts} facts=${{
        Generation: tier.generation,
        Runtime: `${tier.runtime_version} ${tier.runtime}`.trim(),
        Sandbox: tier.sandbox,
        Pool: tier.pid && `${tier.pool} kept ready${["fork", "rewind"].includes(tier.mode) ? ", forked" : ""}`,
        Rewound: tier.rewinds && describeRewinds(tier.rewinds),
        Process: tier.pid,
        "SHA-256": tier.sha256 && html`<code title=${tier.sha256}>${tier.sha256.slice(0, 12)}</code>`,
      }} />
      <${Alert} error=${tier.error && { message: tier.error }} />
      ${tier.needed && html`<${Chart} calls=${callsOf(tier.name)} />`}
    </section>`)}`;
}

/** @param {{calls: Sample[]}} props */
function Chart({ calls }) {
  if (!calls.length) return html`<p class="empty">Calls will be charted here.</p>`;
  const times = calls.map((call) => call.duration_ms).sort((a, b) => a - b);
  const slowest = times[times.length - 1];
  const summary = `The last ${calls.length} sync calls: median ${duration(times[times.length >> 1])}, slowest ${duration(slowest)}, ${calls.filter((call) => call.failed).length} failed.`;
  // Calls on the old generation can end after the first on the new.
  let newest = 0;
  return html`<figure>
    <div class="chart" role="img" aria-label=${summary}>
      ${calls.map(({ op, duration_ms, failed, tier_generation }) => {
        const swapped = tier_generation > newest;
        newest = Math.max(newest, tier_generation);
        return html`<span data-generation=${swapped ? tier_generation : null} data-status=${failed ? "failed" : "call"} title=${`${op}: ${duration(duration_ms)}`}
          style=${{ width: `${100 / Math.max(calls.length, FEWEST_COLUMNS)}%` }}><span style=${{ height: `${(100 * Math.log1p(duration_ms)) / Math.log1p(slowest)}%` }}></span></span>`;
      })}
    </div>
    <figcaption class="hint">${summary} Heights are logarithmic; a dashed line marks a new generation.</figcaption>
  </figure>`;
}
