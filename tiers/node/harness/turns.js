// Tells the host which step holds the thread, so that a busy step does not use up the timeout of one beside it.
"use strict";

const { createHook } = require("node:async_hooks");

const { setImmediate } = globalThis;

/** @typedef {{step: number, timed?: boolean}} Attempt */

class Turns {
  /** @type {Set<number>} The running steps. */
  #running = new Set();
  #timed = 0;
  /** @type {number | null} */
  #holder = null;
  #releasing = false;
  #hook;
  #report;

  /**
   * @param {() => Attempt | undefined} current
   * @param {(step: number | null) => void} report
   */
  constructor(current, report) {
    this.#report = report;
    this.#hook = createHook({ before: () => this.#passTo(current()?.step) });
  }

  /** Each change of turn costs a host call, so they are reported only while a timeout depends on them. */
  get #matters() {
    return this.#timed > 0 && this.#running.size > 1;
  }

  /** @param {Attempt} attempt It is about to run. */
  begin({ step, timed }) {
    this.#running.add(step);
    if (timed) this.#timed++;
    if (!this.#matters) return;
    this.#hook.enable();
    this.#passTo(step);
  }

  /** @param {Attempt} attempt */
  end({ step, timed }) {
    this.#running.delete(step);
    if (timed) this.#timed--;
    if (!this.#matters) this.#hook.disable();
  }

  /** @param {number | undefined} step */
  #passTo(step) {
    const holder = step !== undefined && this.#running.has(step) ? step : null;
    if (holder === this.#holder) return;
    this.#holder = holder;
    this.#report(holder);
    if (holder === null || this.#releasing) return;
    // Nothing says when the thread goes idle, but an immediate always runs before that.
    this.#releasing = true;
    setImmediate(() => {
      this.#passTo(undefined);
      this.#releasing = false;
    });
  }
}

module.exports = { Turns };
