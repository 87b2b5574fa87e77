// A run's steps, their attempts and its host calls, on one line of time.
import { useMemo, useState } from "preact/hooks";
import { number } from "../api.js";
import { Json, duration, html } from "../parts.js";

/** @import {HostCall, Run} from "../types.js" */
/** @typedef {{depth: number, kind: string, label: string, status: string, start: number, end: number, detail: unknown}} Span */

const PAGE_SPANS = 200;
// A stretch in which nothing happened is drawn no longer than this, or a day's sleep would leave no room for the rest.
const LONGEST_GAP_MS = 300;

/** @param {string} time Date.parse drops what is below a millisecond. */
const millis = (time) => Date.parse(time) + Number(`0.${/\.\d{3}(\d+)/.exec(time)?.[1] ?? 0}`);

/**
 * @param {HostCall} call
 * @param {number} depth
 * @returns {Span}
 */
function callSpan({ name, args, answer, pieces, error, started_at, duration_ms }, depth) {
  const target = ["collection", "id", "template", "method", "url", "path", "event", "op", "channel", "name"].map((key) => args?.[key]).filter((value) => typeof value === "string");
  const start = millis(started_at);
  const status = error?.message.startsWith("the step waits for a person") ? "waiting" : error ? "failed" : "call";
  return { depth, kind: name, label: target.join(" "), status, start, end: start + number(duration_ms), detail: error ? { args, error } : { args, pieces, answer } };
}

/** @param {Run} run */
function spansOf(run) {
  const end = run.finished_at ? millis(run.finished_at) : Date.now();
  /** @type {<T>(items: T[], key: (item: T) => unknown) => Map<unknown, T[]>} */
  const groupBy = Reflect.get(Map, "groupBy");
  const calls = groupBy(run.calls, (call) => call.args?.step ?? 0);
  const attempts = groupBy(run.attempts, (attempt) => attempt.step);
  const spans = (calls.get(0) ?? []).map((call) => callSpan(call, 0));
  for (const { seq, kind, name, status, result, error, started_at, finished_at } of run.steps) {
    const label = kind === "sleep" ? "" : name;
    spans.push({ depth: 0, kind, label, status, start: millis(started_at), end: finished_at ? millis(finished_at) : end, detail: error ? { error } : { result } });
    const several = (attempts.get(seq) ?? []).length > 1;
    const inner = (calls.get(seq) ?? []).map((call) => callSpan(call, several ? 2 : 1));
    for (const attempt of several ? (attempts.get(seq) ?? []) : []) {
      const start = millis(attempt.started_at);
      const status = attempt.error ? "failed" : attempt.finished_at ? "completed" : "unfinished";
      inner.push({ depth: 1, kind: `attempt ${attempt.attempt}`, label: attempt.error ?? (attempt.finished_at ? "" : "(not finished)"), status, start, end: attempt.finished_at ? millis(attempt.finished_at) : start, detail: attempt });
    }
    spans.push(...inner.sort((a, b) => a.start - b.start));
  }
  return spans;
}

/**
 * Gives each start and end its place, from 0 to 100.
 * @param {Span[]} spans
 */
function scale(spans) {
  const times = [...new Set(spans.flatMap(({ start, end }) => [start, end]))].sort((a, b) => a - b);
  let total = 0;
  let shortened = false;
  const offsets = new Map(times.map((time, index) => {
    const gap = index && time - times[index - 1];
    shortened ||= gap > LONGEST_GAP_MS;
    return [time, (total += Math.min(gap, LONGEST_GAP_MS))];
  }));
  return { shortened, place: (/** @type {number} */ time) => (100 * (offsets.get(time) ?? 0)) / (total || 1) };
}

/** @param {{run: Run}} props */
export function Waterfall({ run }) {
  const [shown, setShown] = useState(PAGE_SPANS);
  const [open, setOpen] = useState(-1);
  const spans = useMemo(() => spansOf(run), [run]);
  const { place, shortened } = useMemo(() => scale(spans), [spans]);
  if (!spans.length) return null;
  return html`<h3>Steps and host calls ${shortened && html`<small>Long gaps are drawn shorter.</small>`}</h3>
    <ol class="waterfall">
      ${spans.slice(0, shown).map(({ depth, kind, label, status, start, end, detail }, index) => html`<li>
        <button class="item" data-status=${status} aria-expanded=${index === open} onClick=${() => setOpen(index === open ? -1 : index)}>
          <span class="label" style=${{ paddingLeft: `${depth}rem` }}><small>${kind}</small> ${label}</span>
          <span class="track" role="img" aria-label=${status}><span style=${{ left: `${place(start)}%`, width: `${place(end) - place(start)}%` }}></span></span>
          <span class="took">${duration(Math.max(0, end - start))}</span>
        </button>
        ${index === open && html`<${Json} value=${detail} />`}
      </li>`)}
    </ol>
    ${spans.length > shown && html`<button onClick=${() => setShown(shown + PAGE_SPANS)}>Show more of ${spans.length}</button>`}`;
}
