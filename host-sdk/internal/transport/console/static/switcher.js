// The menu of a host's apps.
import { useEffect, useState } from "preact/hooks";
import { href } from "./address.js";
import { api } from "./api.js";
import { Status, html } from "./parts.js";

/** The app whose console this is, if the page is under /apps/NAME/. */
export const appInAddress = /\/apps\/([^/]+)\/$/.exec(location.pathname)?.[1];

/** @param {{view: string}} props The same view is opened in the other app. */
export function Switcher({ view }) {
  const [apps, setApps] = useState(/** @type {{name: string, state: string, problem?: string}[]} */ ([]));
  // It asks the host, and not this app, so it works while this app has failed. The frame reports a host that is down.
  const load = () => void api("GET", "../../../api/apps").then((list) => setApps(list.apps), () => {});
  useEffect(load, []);
  /** @param {KeyboardEvent | FocusEvent} event */
  function dismiss(event) {
    const menu = /** @type {HTMLDetailsElement} */ (event.currentTarget);
    const isLeft = event instanceof FocusEvent ? !menu.contains(/** @type {Node | null} */ (event.relatedTarget)) : event.key === "Escape";
    if (isLeft) menu.open = false;
  }
  if (apps.length < 2) return null;
  return html`<details id="apps" onToggle=${load} onKeyDown=${dismiss} onfocusout=${dismiss}>
    <summary>${apps.length} apps</summary>
    <div class="card" tabindex="-1">
      ${apps.map(({ name, state, problem }) => html`<a key=${name} href=${`../${name}/${href(view)}`} title=${problem} aria-current=${name === appInAddress ? "true" : null}>
        <span>${name}</span><${Status} of=${state} />
      </a>`)}
    </div>
  </details>`;
}
