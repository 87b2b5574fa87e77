// Makes this process a fork server. It runs no app code, and each child confines itself.
"use strict";

const { setFlagsFromString } = require("node:v8");
const threads = require("node:worker_threads");
const channel = require("./channel.js");

/**
 * @typedef {object} Addon
 * @property {() => [pid: number, frame: string, ruleset: number]} serve
 * @property {(ruleset: number, limits: Float64Array, filter: Buffer) => void} confine
 * @property {(status: number) => never} exit
 * @property {() => boolean} busy
 * @property {() => ArrayBuffer} seed
 */
/** @typedef {{resource: number, value: number}} Limit */
/** @typedef {{dir: string, env: Record<string, string>, limits: Limit[], filter: string | null}} Confinement */

const IDLE_CHECK_MS = 25;

const state = new Uint32Array(4);

/** The generator xoshiro128**, by Blackman and Vigna. */
function next() {
  const scaled = Math.imul(state[1], 5);
  const shifted = state[1] << 9;
  state[2] ^= state[0];
  state[3] ^= state[1];
  state[1] ^= state[2];
  state[0] ^= state[3];
  state[2] ^= shifted;
  state[3] = (state[3] << 11) | (state[3] >>> 21);
  return Math.imul((scaled << 7) | (scaled >>> 25), 9) >>> 0;
}

/**
 * Replaces what would not work in a child, or would be the same in all.
 * @param {Addon} addon
 */
function patchGlobals(addon) {
  // V8's generator can be reseeded with only 32 bits, so two of about 80,000 calls would draw the same numbers.
  Math.random = function random() {
    return ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / 2 ** 53;
  };
  Object.assign(process, { reallyExit: addon.exit });
  Object.assign(threads, {
    Worker: class Worker {
      constructor() {
        throw new Error('worker threads do not work in a forked Node; remove mode = "fork" from plugin.toml');
      }
    },
  });
}

/**
 * When the event loop is empty, Node waits for the tasks of V8's threads before it emits beforeExit. A forked child
 * has no such threads, yet V8 queues tasks for them whatever its flags say. So a timer keeps the loop alive, and
 * emits beforeExit itself after two checks in a row find nothing else pending.
 * @param {Addon} addon
 */
function watchLoop(addon) {
  let idleChecks = 0;
  const timer = setTimeout(() => {
    const timers = process.getActiveResourcesInfo().filter((kind) => kind === "Timeout" || kind === "Immediate");
    idleChecks = addon.busy() || timers.length > 1 ? 0 : idleChecks + 1;
    if (idleChecks > 1) process.emit("beforeExit", 0);
    timer.refresh();
  }, IDLE_CHECK_MS);
}

/**
 * Returns only in a child, which is then confined and in its own copy.
 * @param {string} addonPath
 */
function serve(addonPath) {
  /** @type {Addon} */
  const addon = require(addonPath);
  patchGlobals(addon);
  const [pid, frame, ruleset] = addon.serve();
  /** @type {Confinement} */
  const { dir, env, limits, filter } = channel.decode(frame).payload;
  process.chdir(dir);
  const limitPairs = Float64Array.from(limits.flatMap(({ resource, value }) => [resource, value]));
  addon.confine(ruleset, limitPairs, Buffer.from(filter ?? "", "base64"));
  Object.assign(process.env, env);
  Object.defineProperty(process, "pid", { value: pid });
  const seed = addon.seed();
  state.set(new Uint32Array(seed, 0, state.length));
  setFlagsFromString(`--random-seed=${new Int32Array(seed)[state.length] | 1}`); // For the Math.random of other contexts.
  watchLoop(addon);
}

module.exports = { serve };
