import { useState } from "preact/hooks";
import { api, at } from "../api.js";
import { confirmed } from "../confirm.js";
import { useAction } from "../hooks.js";
import { Alert, Status, Table, Time, html } from "../parts.js";

/** @import {Connection, View} from "../types.js" */

/** @param {Connection} connection Tells whether the app's own part is missing. Members see to their own accounts. */
export const isMissing = ({ missing_secrets, accounts }) => missing_secrets.length > 0 || accounts.some(({ member, problem }) => !member && problem);

/**
 * @param {Connection} connection
 * @param {string} secretsProblem
 */
function row(connection, secretsProblem) {
  const { name, url, scope, auth, missing_secrets, accounts } = connection;
  const lacks = [...missing_secrets.map((secret) => `The secret ${secret}`), ...accounts.filter(({ member, problem }) => !member && problem).map(() => "The app's sign-in")];
  return html`<tr key=${name}>
    <td>${name}</td>
    <td class="mono">${url}</td>
    <td>${auth || "none"}${scope === "member" && ", for each member"}</td>
    <td><${Status} of=${auth && secretsProblem ? "unreadable" : isMissing(connection) ? "missing" : "ready"} /></td>
    <td class="rest">${lacks.join("; ")}</td>
  </tr>`;
}

/** @param {View} props */
export function Connections({ live }) {
  const { connections, redirect_url } = live.connections;
  const { error, does } = useAction();
  const [link, setLink] = useState(/** @type {{url: string | null, missing: string[]} | null} */ (null));
  const makeLink = does(async ({ member }) => setLink(await api("POST", "connect", { member })));
  const accounts = connections.flatMap(({ name, accounts }) =>
    accounts.filter((account) => account.updated_at || account.member).map(({ member, problem, updated_at }) => {
      const path = at(`connections/${name}`, { member });
      const remove = does(async () => (await confirmed(`Disconnect ${member || "the app"} from ${name}? Its requests fail until someone connects again.`, "Disconnect")) && api("DELETE", path));
      return html`<tr key=${path}>
        <td>${name}</td>
        <td>${member || html`<em>the app</em>`}</td>
        <td><${Status} of=${problem ? "missing" : "ready"} /></td>
        <td><${Time} at=${updated_at} /></td>
        <td class="rest">${problem}</td>
        <td><button class="danger item" onClick=${remove}>Disconnect</button></td>
      </tr>`;
    }),
  );
  const unreadable = connections.flatMap(({ scope, accounts }) => (scope === "member" ? accounts.filter(({ member }) => !member) : []));
  return html`<h1>Connections</h1>
    ${connections.length
      ? html`<${Table} heads=${["Name", "URL", "Sign-in", "State", "Missing"]} rows=${connections.map((connection) => row(connection, live.attention.secrets_problem))} />`
      : html`<p class="empty">The manifest declares no connection.</p>`}
    <form class="row card" onSubmit=${makeLink}>
      <label>Also for the member<input name="member" placeholder="none" /></label>
      <button class="primary">Make a connect link</button>
    </form>
    <p role="status">${link && (link.url ? html`<a href=${link.url} target="_blank" rel="noreferrer">Enter ${link.missing.join(", ")}</a>. The link lasts 15 minutes.` : "Nothing is missing.")}</p>
    <${Alert} error=${error ?? (unreadable[0] && { message: unreadable[0].problem })} />
    ${connections.some(({ auth }) => auth === "oauth2") && html`<p class="hint">OAuth services need the redirect URL <code>${redirect_url}</code></p>`}
    ${accounts.length > 0 && html`<h2>Accounts</h2><${Table} heads=${["Connection", "Member", "State", "Since", "Problem", ""]} rows=${accounts} />`}`;
}
