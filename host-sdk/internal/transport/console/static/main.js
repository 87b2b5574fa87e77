// The frame: navigation, the state of the link to the host, and the keyboard.
import { render } from "preact";
import { useEffect, useState } from "preact/hooks";
import { useLive } from "./live.js";
import { html } from "./parts.js";
import { Approvals } from "./views/approvals.js";
import { Connections, isMissing } from "./views/connections.js";
import { Data } from "./views/data.js";
import { Ops } from "./views/ops.js";
import { Runs } from "./views/runs.js";
import { Secrets } from "./views/secrets.js";
import { Tiers } from "./views/tiers.js";

const VIEWS = Object.entries({ Ops, Runs, Data, Tiers, Approvals, Secrets, Connections }).map(([title, View]) => ({ title, View, name: title.toLowerCase() }));
const THEMES = ["system", "light", "dark"];

/** @type {Record<string, string>} */
const LINK_NOTES = {
  down: "The host does not answer. It may have stopped, or be restarting; this page keeps trying.",
  "signed out": "This page is not signed in: the host has a new token at each start. Open the console URL that it printed, or that tierhost status shows. To stay signed in across restarts, set TIERHOST_TOKEN.",
};

/** @param {KeyboardEvent} event */
function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) return target.closest("form")?.requestSubmit();
  if (event.key === "Escape") return target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input, textarea, select")) return;
  const view = VIEWS[Number(event.key) - 1];
  if (view) location.hash = `#/${view.name}`;
  const move = { j: 1, k: -1 }[event.key];
  const items = /** @type {HTMLElement[]} */ ([...document.querySelectorAll("main .item")]);
  if (move) items[Math.max(0, items.indexOf(target) + move)]?.focus();
}

function ThemeButton() {
  const [theme, setTheme] = useState(localStorage.getItem("theme") ?? "system");
  useEffect(() => localStorage.setItem("theme", (document.documentElement.dataset.theme = theme)), [theme]);
  return html`<button id="theme" onClick=${() => setTheme(THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length])}>Theme: ${theme}</button>`;
}

function Console() {
  const live = useLive();
  const [hash, setHash] = useState(location.hash);
  useEffect(() => addEventListener("hashchange", () => setHash(location.hash)), []);
  const [, name, path = ""] = /^#\/(\w+)\/?(.*)$/.exec(hash) ?? [];
  const view = VIEWS.find((view) => view.name === name) ?? VIEWS[0];
  const { app } = live;
  useEffect(() => void (document.activeElement === document.body && document.querySelector("main")?.focus({ preventScroll: true })), [hash]);
  document.title = [view.title, app?.name, "tierhost"].filter(Boolean).join(" · ");
  /** @type {Record<string, number>} */
  const needsYou = {
    approvals: live.approvals.length,
    secrets: app?.secrets.filter((secret) => !live.secrets.includes(secret)).length ?? 0,
    connections: live.connections.connections.filter(isMissing).length,
    tiers: live.tiers.filter((tier) => tier.needed && tier.error).length,
  };
  return html`
    <header>
      <span class="brand"><img src="console/icon.svg" alt="" /><strong>${app?.name || "tierhost"}</strong>${app?.release ? html`<small>release ${app.release}</small>` : null}</span>
      <nav aria-label="Views">
        ${VIEWS.map(({ name, title }, index) => html`<a href=${`#/${name}`} aria-current=${name === view.name ? "page" : null} aria-keyshortcuts=${index + 1}>
          ${title}${needsYou[name] > 0 && html`<span class="badge">${needsYou[name]}</span>`}
        </a>`)}
      </nav>
      <span id="link" class="status" data-status=${live.link} role="status">${live.link}</span>
      <${ThemeButton} />
    </header>
    ${LINK_NOTES[live.link] && html`<p class="banner" role="alert">${LINK_NOTES[live.link]}</p>`}
    ${app?.problems.map(({ file, line, text, fix }) => html`<p class="banner">${file && `${file}${line ? `:${line}` : ""}: `}${text}${fix && `; ${fix}`}</p>`)}
    <main tabindex="-1">${app && html`<${view.View} live=${live} path=${path} />`}</main>
    <footer><kbd>1</kbd>–<kbd>${VIEWS.length}</kbd> views · <kbd>j</kbd> <kbd>k</kbd> move in a list · <kbd>Ctrl</kbd>+<kbd>Enter</kbd> submits · <kbd>Esc</kbd> leaves a field</footer>
  `;
}

addEventListener("keydown", onKey);
document.body.replaceChildren();
render(html`<${Console} />`, document.body);
