// Sends the requests of an op's HTTP clients to the host. Until an op starts, and for a call that does not ask for
// this, the clients are Node's own.
"use strict";

/** @typedef {(name: string, args: object) => import("../../types/tierhost.js").Stream<any, any>} Start */

/** @type {Start | undefined} */
let start;

/** @param {Start | undefined} startCall Starts a host call for the op. */
const routeThrough = (startCall) => void (start = startCall);

function hookFetch() {
  const own = globalThis.fetch;
  globalThis.fetch = function fetch(input, init = undefined) {
    const isLocal = /^(data|blob):/i.test(String(Object(input).url ?? input));
    return start && !isLocal ? require("./fetch.js").fetch(start, input, init) : own(input, init);
  };
}

/** Every request of node:http and node:https passes through this method, whatever its agent. */
function hookAgents() {
  const agent = /** @type {any} */ (require("node:http").Agent.prototype);
  const own = agent.addRequest;
  agent.addRequest = function (/** @type {any} */ request, /** @type {any[]} */ ...rest) {
    if (!start) return own.call(this, request, ...rest);
    const socket = require("./socket.js").connect(start, request, rest[0]);
    request.onSocket(socket.setTimeout(request.timeout ?? this.options?.timeout ?? 0));
  };
}

/**
 * Loads no more than the program may use, because that would slow the start and each fork.
 * @param {import("../settings.js").Settings} settings
 * @param {string} bundle
 */
async function hookClients(settings, bundle) {
  const usesAgents = settings.loads_files || /["'`](node:)?https?["'`]/.test(bundle);
  hookFetch();
  if (usesAgents) hookAgents();
  if (settings.connections) await require("./rehearsal.js").rehearse(routeThrough, usesAgents);
}

module.exports = { hookClients, routeThrough };
