// Runs a transaction's function for as long as the host says to. The host keeps its reads and writes.
"use strict";

const { AsyncLocalStorage } = require("node:async_hooks");
const { pack, unpack } = require("./codec.js");

/** @typedef {(name: string, args: object) => any} Call */

/**
 * The calls that ctx.records and tx have in common.
 * @param {Call} call
 * @param {string} family The start of their names.
 * @returns {import("../types/tierhost.js").Transaction}
 */
const recordCalls = (call, family) => ({
  get: (scope, collection, id) => call(`${family}_get`, { collection, id, scope }),
  put: (scope, collection, id, data, options) => call(`${family}_put`, { collection, data, id, options, scope }),
  delete: (scope, collection, id, options) => call(`${family}_delete`, { collection, id, options, scope }),
  query: (scope, collection, options) => call(`${family}_query`, { collection, options, scope }),
  count: (scope, collection, options) => call(`${family}_count`, { collection, options, scope }),
});

/** @type {AsyncLocalStorage<{id?: number}> | undefined} It is made on first use, since it slows every promise. */
let attempts;

/** The id of the transaction whose function is running, if any. */
const currentTransaction = () => attempts?.getStore()?.id;

/**
 * @param {Call} call
 * @param {boolean} isInStep Whether the host records the result.
 * @param {(tx: import("../types/tierhost.js").Transaction) => any} fn
 * @returns {any} What fn returns, so a promise if that is async.
 */
function transact(call, isInStep, fn) {
  if (typeof fn !== "function") throw new TypeError("ctx.records.transaction takes a function, which gets tx");
  const { transaction, value } = call("tx_begin", {});
  if (!transaction) return fn.constructor.name === "AsyncFunction" ? Promise.resolve(unpack(value)) : unpack(value);

  /** @returns {any} */
  function attempt() {
    /** @type {{id?: number}} What the function leaves running must not reach a later attempt. */
    const own = { id: transaction };
    const tx = recordCalls((name, args) => call(name, { ...args, transaction: own.id }), "tx");
    /** @param {object} outcome */
    function mustRetry(outcome) {
      own.id = undefined;
      return call("tx_end", { ...outcome, transaction }).retry;
    }
    /** @param {unknown} error */
    function threw(error) {
      if (mustRetry({ threw: true })) return attempt();
      throw error;
    }
    /** @param {unknown} result */
    function returned(result) {
      let value;
      try {
        value = isInStep ? pack(result, "the result of the transaction") : null;
      } catch (error) {
        return threw(error);
      }
      return mustRetry({ value }) ? attempt() : result;
    }

    let result;
    try {
      result = (attempts ??= new AsyncLocalStorage()).run(own, fn, tx);
    } catch (error) {
      return threw(error);
    }
    return result instanceof Promise ? result.then(returned, threw) : returned(result);
  }
  return attempt();
}

module.exports = { currentTransaction, recordCalls, transact };
