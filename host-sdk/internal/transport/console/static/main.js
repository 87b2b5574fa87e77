// The frame: navigation, the state of the link to the host, and what needs a person.
import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { href, useAddress } from "./address.js";
import { listen } from "./controls.js";
import { Epoch } from "./hooks.js";
import { useLive } from "./live.js";
import { html } from "./parts.js";
import { Switcher, appInAddress } from "./switcher.js";
import { Approvals, Questions } from "./views/approvals.js";
import { Connections, isMissing } from "./views/connections.js";
import { Data } from "./views/data.js";
import { Logs } from "./views/logs.js";
import { Ops } from "./views/ops.js";
import { Releases, countReleaseProblems } from "./views/releases.js";
import { Runs } from "./views/runs.js";
import { Secrets } from "./views/secrets.js";
import { Tiers } from "./views/tiers.js";

/** @import {Live} from "./types.js" */

const VIEWS = Object.entries({ Ops, Runs, Data, Tiers, Approvals, Secrets, Connections, Logs, Questions, Releases }).map(([title, View]) => ({ title, View, name: title.toLowerCase() }));
const THEMES = ["system", "light", "dark"];

/** @param {Partial<Live>} live */
function describeLink({ link, trouble, app }) {
  if (link === "signed out") {
    return "This page is not signed in: the host has a new token at each start. Open the console URL that it printed, or that tierhost status shows. To stay signed in across restarts, set TIERHOST_TOKEN.";
  }
  const cause = trouble ? `The host says: ${trouble}.` : "The host does not answer. It may be stopped, paused or restarting.";
  return link === "down" && `${cause} This page keeps trying${app ? ", and what it shows may be out of date" : ""}.`;
}

/**
 * How many things in each view need a person.
 * @param {Live} live
 * @returns {Record<string, number>}
 */
const countNeeds = ({ app, attention, secrets, connections, tiers, releases }) => ({
  releases: countReleaseProblems(releases),
  runs: attention.needs_review,
  approvals: attention.approvals,
  questions: attention.questions,
  secrets: app.secrets.filter((secret) => !secrets.includes(secret)).length + (attention.secrets_problem ? secrets.length : 0),
  connections: connections.connections.filter(isMissing).length,
  tiers: tiers.filter((tier) => tier.needed && tier.error).length,
});

function ThemeButton() {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "system");
  useEffect(() => localStorage.setItem("theme", (document.documentElement.dataset.theme = theme)), [theme]);
  return html`<button id="theme" class="repeats" onClick=${() => setTheme(THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length])}>Theme: ${theme}</button>`;
}

function Console() {
  const live = useLive();
  const address = useAddress();
  const view = VIEWS.find(({ name }) => name === address.view) ?? VIEWS[0];
  const { app } = live;
  const needs = app ? countNeeds(/** @type {Live} */ (live)) : {};
  const linkNote = describeLink(live);
  useEffect(() => void (document.activeElement === document.body && document.querySelector("main")?.focus({ preventScroll: true })), [address]);
  document.title = [view.title, app?.name, "tierhost"].filter(Boolean).join(" · ");
  return html`
    <header>
      <span class="brand"><img src="console/icon.svg" alt="" /><strong>${app?.name || appInAddress || "tierhost"}</strong><small>${[app?.env, app?.release && `release ${app.release}`].filter(Boolean).join(", ")}</small></span>
      ${appInAddress && html`<${Switcher} view=${view.name} />`}
      <nav aria-label="Views">
        ${VIEWS.map(({ name, title }, index) => html`<a href=${href(name)} aria-current=${name === view.name ? "page" : null} aria-keyshortcuts=${(index + 1) % 10}>
          ${title}${needs[name] > 0 && html`<span class="badge" title="They need you">${needs[name]}</span>`}
        </a>`)}
      </nav>
      <span id="link" class="status" data-status=${live.link} role="status">${live.link}</span>
      <${ThemeButton} />
    </header>
    <div role="alert">
      ${linkNote && html`<p class="banner">${linkNote}</p>`}
      ${app?.problems.map(({ file, line, text, fix }) => html`<p class="banner">${file && `${file}${line ? `:${line}` : ""}: `}${text}${fix && `; ${fix}`}</p>`)}
      ${live.attention?.secrets_problem && html`<p class="banner">The secrets cannot be read: ${live.attention.secrets_problem}.</p>`}
    </div>
    <main tabindex="-1" data-stale=${linkNote ? "" : null}>
      <${Epoch.Provider} value=${live.epoch}>${app && html`<${view.View} live=${live} path=${address.path} query=${address.query} />`}<//>
    </main>
    <footer><kbd>1</kbd>–<kbd>9</kbd>, <kbd>0</kbd> views · <kbd>/</kbd> search · <kbd>j</kbd> <kbd>k</kbd> move in a list · <kbd>Ctrl</kbd>+<kbd>Enter</kbd> submits · <kbd>Esc</kbd> leaves a field</footer>
  `;
}

listen(VIEWS.map(({ name }) => href(name)));
const root = Object.assign(document.createElement("div"), { id: "console" });
document.body.replaceChildren(root);
render(html`<${Console} />`, root);
