// A host call in flight, as the op sees it: its pieces, its result and a way to cancel it.
"use strict";

const { HostError } = require("./tierhost/index.js");

const { setImmediate } = globalThis;

/**
 * A call's link to the channel.
 * @typedef {object} Link
 * @property {(verb: "ack" | "cancel") => void} send
 * @property {(isAwaited: boolean) => void} setAwaited Reports whether the op is waiting for this call.
 */

/**
 * A promise that reports when something waits for it. `await` calls the `then` of a subclass.
 * @extends {Promise<any>}
 */
class WatchedPromise extends Promise {
  onWait = () => {};

  static get [Symbol.species]() {
    return Promise;
  }

  /** @type {Promise<any>["then"]} */
  then(onFulfilled, onRejected) {
    this.onWait();
    return super.then(onFulfilled, onRejected);
  }
}

class Call {
  /** @type {unknown[]} The pieces that the op has not taken. The tier's flow control bounds them. */
  #pieces = [];
  /** @type {(() => void)[]} Wakes the iterators that are waiting for a piece. */
  #wakers = [];
  #iterators = 0;
  #resultAwaited = false;
  #cancelled = false;
  #ended = false;
  /** @type {HostError | undefined} */
  #error;
  /** @type {(answer: unknown) => void} */
  #settle = () => {};
  /** Records where the op started the call, for the stack trace of its error. */
  #origin = new Error();
  #link;

  /** @param {Link} link */
  constructor(link) {
    this.#link = link;
    this.result = new WatchedPromise((resolve, reject) => {
      this.#settle = (answer) => (this.#error ? reject(this.#error) : resolve(answer));
    });
    this.result.catch(() => {}); // An op that only iterates gets the error there, so it is not an unhandled rejection.
    this.result.onWait = () => {
      this.#resultAwaited = true;
      this.#reportWaiting();
      setImmediate(() => this.#dropUnwanted()); // The op may be about to iterate as well.
    };
  }

  cancel() {
    if (!this.#ended && !this.#cancelled) this.#link.send("cancel");
    this.#cancelled = true;
    this.#pieces = [];
    this.#wake();
  }

  [Symbol.asyncIterator]() {
    return this.#iterate();
  }

  async *#iterate() {
    this.#iterators++;
    try {
      while (!this.#cancelled) {
        if (this.#pieces.length > 0) yield this.#take();
        else if (this.#error) throw this.#error;
        else if (this.#ended) return;
        else await this.#nextFrame();
      }
    } finally {
      this.#iterators--;
      this.#dropUnwanted();
    }
  }

  /**
   * Takes a frame from the tier.
   * @param {string} verb
   * @param {any} payload
   */
  receive(verb, payload) {
    if (verb === "fail") {
      this.#error = new HostError(payload.message, payload.code, payload.status);
      this.#error.stack = String(this.#origin.stack).replace(/^.*/, () => String(this.#error));
    }
    if (verb !== "piece") {
      this.#ended = true;
      this.#settle(payload);
    } else if (!this.#cancelled) {
      this.#pieces.push(payload);
    }
    this.#dropUnwanted();
    this.#wake();
  }

  #take() {
    if (!this.#ended) this.#link.send("ack");
    return this.#pieces.shift();
  }

  /** Drops the pieces if the op waits for the result alone, because the host would otherwise stall. */
  #dropUnwanted() {
    while (this.#resultAwaited && this.#iterators === 0 && this.#pieces.length > 0) this.#take();
  }

  /** @returns {Promise<void>} */
  #nextFrame() {
    return new Promise((resolve) => {
      this.#wakers.push(resolve);
      this.#reportWaiting();
    });
  }

  #wake() {
    for (const wake of this.#wakers.splice(0)) wake();
    this.#reportWaiting();
  }

  #reportWaiting() {
    this.#link.setAwaited(!this.#ended && (this.#resultAwaited || this.#wakers.length > 0));
  }
}

module.exports = { Call };
