// The ctx that an op gets. It only relays calls; the host enforces every rule.
"use strict";

const channel = require("./channel.js");
const { Steps } = require("./durable.js");
const { HostError } = require("./tierhost/index.js");
const { encode } = require("./values.js");

/** @param {unknown} data */
function fileContent(data) {
  if (data instanceof ArrayBuffer) return { base64: Buffer.from(data).toString("base64") };
  if (!ArrayBuffer.isView(data)) return { text: data };
  return { base64: Buffer.from(data.buffer, data.byteOffset, data.byteLength).toString("base64") };
}

/** @param {any} sent */
const webhookRequest = ({ method, headers, query, ...sent }) => ({ method, headers, query, body: require("./http/exchange.js").bytesOf(sent) });

/**
 * @param {import("../types/tierhost.js").Caller & {request?: object}} caller
 * @returns {{ctx: import("../types/tierhost.js").Context, steps: Steps, start: import("./http/route.js").Start}}
 */
function createContext(caller) {
  const steps = new Steps(call);

  /**
   * @param {string} name
   * @param {object} args
   */
  function encodeArgs(name, args) {
    try {
      return encode(steps.current ? { ...args, step: steps.current.step } : args, "arguments");
    } catch (error) {
      const { message } = /** @type {Error} */ (error);
      throw new HostError(`${name} failed [bad_request 400]: ${message}`, "bad_request", 400);
    }
  }

  /**
   * Makes a host call and waits for its answer.
   * @param {string} name
   * @param {object} args
   * @returns {any}
   */
  function call(name, args) {
    const { verb, payload } = channel.exchange("call", `${name} ${encodeArgs(name, args)}`);
    if (verb === "error") throw new HostError(payload.message, payload.code, payload.status);
    return payload;
  }

  /**
   * Starts a host call without blocking.
   * @param {string} name
   * @param {object} args
   * @returns {import("../types/tierhost.js").Stream<any, any>}
   */
  function start(name, args) {
    return channel.start(name, encodeArgs(name, args));
  }

  /** @type {import("../types/tierhost.js").Context} */
  const ctx = {
    ...caller,
    request: caller.request ? webhookRequest(caller.request) : null,
    records: {
      get: (scope, collection, id) => call("records_get", { collection, id, scope }),
      put: (scope, collection, id, data, options) => call("records_put", { collection, data, id, options, scope }),
      delete: (scope, collection, id, options) => call("records_delete", { collection, id, options, scope }),
      query: (scope, collection, options) => call("records_query", { collection, options, scope }),
    },
    capsule: {
      read: (path) => Buffer.from(call("capsule_read", { path }).base64, "base64"),
      write: (path, data) => call("capsule_write", { ...fileContent(data), path }),
    },
    collect: { submit: (channel, payload) => call("collect_submit", { channel, payload }) },
    fetch: (url) => call("web_fetch", { url }),
    egress: { invoke: (template, params) => call("egress_invoke", { params, template }) },
    connect: (name) => call("connect", { name }),
    call: (name, args) => call("call", { args, name }),
    stream: (name, args) => start("call", { args, name }),
    jobs: {
      start: (op, input, options) => call("jobs_start", { input, op, options }),
      get: (id) => call("jobs_get", { id }),
      signal: (id, name, payload) => void call("jobs_signal", { id, name, payload }),
    },
    emit: (event, payload) => call("emit", { event, payload }),
    step: steps.step,
    sleep: steps.sleep,
    waitForSignal: steps.waitForSignal,
    get current_step() {
      return steps.current ? { key: steps.current.key, attempt: steps.current.attempt } : null;
    },
  };
  return { ctx, steps, start };
}

module.exports = { createContext };
