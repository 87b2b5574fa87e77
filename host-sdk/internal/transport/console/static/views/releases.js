import { api } from "../api.js";
import { confirmed } from "../confirm.js";
import { useAction, useGet } from "../hooks.js";
import { Alert, Facts, Status, Table, Time, html } from "../parts.js";

/** @import {GitLink, Release, ReleaseStatus, View} from "../types.js" */

/** @param {string} [commit] */
const short = (commit) => commit && html`<code title=${commit}>${commit.slice(0, 12)}</code>`;

/** @param {ReleaseStatus} status */
export const countReleaseProblems = ({ hosts, link }) => hosts.filter((host) => host.problem).length + (link.problem ? 1 : 0);

/** @param {View} props */
export function Releases({ live }) {
  const { active, hosts, link } = live.releases;
  const list = useGet("releases", active);
  const { error, does } = useAction();
  /** @param {Release} release */
  function row({ number, created_at, commit, packages }) {
    const activate = does(async () => {
      if (await confirmed(`Move every host from release ${active} to release ${number}?`, "Activate")) await api("POST", "releases/rollback", { to: number });
    });
    return html`<tr key=${number}>
      <td>${number}</td>
      <td>${number === active ? html`<${Status} of="active" />` : html`<button class="item" onClick=${activate}>Activate</button>`}</td>
      <td><${Time} at=${created_at} /></td>
      <td>${short(commit)}</td>
      <td class="rest" title=${packages.map(({ name, version }) => `${name} ${version}`).join("\n")}>${packages.length}</td>
    </tr>`;
  }
  return html`<h1>Releases</h1>
    ${link.repo && html`<${Branch} link=${link} />`}
    ${active > 0 && html`<section class="card" id="hosts">
      <h2>Hosts</h2>
      ${hosts.map(({ name, release, problem, deferred }) => html`<div key=${name}>
        <p>${name} ${deferred ? "has not opened the app yet" : `serves ${release ? `release ${release}` : "no release"}`} <${Status} of=${release === active ? "ready" : problem ? "failed" : deferred ? "closed" : "starting"} /></p>
        <${Alert} error=${problem && { message: `Release ${active} cannot run there: ${problem}` }} />
      </div>`)}
      ${!hosts.length && html`<p class="empty">No running host serves the app's releases.</p>`}
    </section>`}
    <${Alert} error=${error ?? list.error} />
    ${active > 0
      ? html`<${Table} heads=${["Release", "", "Made", "Commit", "Packages"]} rows=${list.answer?.releases.map(row)} />`
      : html`<p class="empty">The app has no release. Make one with <code>tierhost deploy</code>.</p>`}`;
}

/** @param {{link: GitLink}} props */
const Branch = ({ link }) =>
  html`<section class="card" id="branch">
    <h2>Git <${Status} of=${link.busy ? "running" : link.problem ? "failed" : "ready"} /></h2>
    <${Facts} facts=${{
      Repository: link.repo,
      Branch: link.branch,
      "Last deployed": short(link.commit),
      "Looked at": link.checked_at && html`<${Time} at=${link.checked_at} />`,
      "Push webhook": html`<code>${link.webhook_url}</code>`,
    }} />
    <${Alert} error=${link.problem && { message: link.problem }} />
  </section>`;
