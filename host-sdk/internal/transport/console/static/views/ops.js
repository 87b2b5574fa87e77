import { href } from "../address.js";
import { at } from "../api.js";
import { useGet, useNow } from "../hooks.js";
import { Alert, html } from "../parts.js";
import { Activity } from "./activity.js";
import { Caller } from "./caller.js";

/** @import {Op, Stats, View} from "../types.js" */

/** @param {Op} op */
const kindOf = ({ durable, live, background_only, schedules, polls }) =>
  polls ? "polls" : schedules.length ? "scheduled" : durable ? "durable" : background_only ? "background" : live ? "live" : "";

/** @param {View} props */
export function Ops({ live, path, query }) {
  const { ops } = live.app;
  const window = query.window ?? "1h";
  const page = useGet(at("stats", { window }), live.runs, useNow(60_000));
  /** @type {Stats | undefined} */
  const stats = page.answer;
  const statsOf = (/** @type {string} */ name) => stats?.ops.find(({ op }) => op === name);
  if (!ops.length) return html`<p class="empty">The manifest declares no op.</p>`;
  const op = path ? ops.find(({ name }) => name === path) : ops[0];
  return html`<div class="split">
    <nav class="list" aria-label="Ops">
      ${ops.map((listed) => {
        const failures = statsOf(listed.name)?.total.failures;
        return html`<a class="item" href=${href(`ops/${listed.name}`, { window: query.window })} aria-current=${listed === op ? "true" : null}>
          ${listed.name}<small>${failures ? html`<span class="failures">${failures.toLocaleString()} failed</span>` : kindOf(listed)}</small>
        </a>`;
      })}
    </nav>
    ${op
      ? html`<section>
          <h1>${op.name} <small>${[kindOf(op), op.language !== live.app.language && op.language].filter(Boolean).join(", ")}</small></h1>
          ${op.description && html`<p class="hint">${op.description}</p>`}
          <${Caller} key=${op.name} op=${op} live=${live} />
          <hr />
          <${Alert} error=${page.error} />
          ${stats && html`<${Activity} op=${op.name} stats=${stats} own=${statsOf(op.name)} window=${window} />`}
        </section>`
      : html`<p class="empty">The manifest has no op called ${path}.</p>`}
  </div>`;
}
